// Package hostclient only tests that a host's own *elasticsearch.Client plugs in. That client takes
// minutes to compile, so the test stands alone, behind the build tag hostclient.
package hostclient
