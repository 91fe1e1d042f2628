// Package sink writes documents in bulk, and gives every write exactly one result.
//
// A [Client] holds the settings. [Client.Write] sends a slice of items and waits, a [Writer] takes
// a stream of any length, and [FireAndForget] never blocks and never retries. The packages buffer
// and commitlog add feeds that outlast an outage and a crash.
//
// All of them keep the order of writes to one id, resend only what the server did not take, split
// a request that is too large, and let a bad item fail alone.
package sink
