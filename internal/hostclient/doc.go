// Package hostclient only tests that a host's own *elasticsearch.Client, of version 8 or 9, plugs in.
// Each takes minutes to compile, so the test stands alone, behind the build tag hostclient.
package hostclient
