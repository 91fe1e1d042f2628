// Package betweentest copies between real clusters of different servers and versions. Run it by "make test-between".
package betweentest
