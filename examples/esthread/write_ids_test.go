package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnIDCanLieInsideAnObject(t *testing.T) {
	r := newWriteRig(t)
	const file = `{"_id":{"$oid":"a1"},"n":1}
		{"_id":{"$oid":"a2"},"_source":{"n":2}}
		{"_id":"a3","n":3}
		{"type":"Feature","geometry":null,"properties":{"_id":{"$oid":"a4"},"n":4}}`
	assert.Equal(t, "write succeeded: 4 created, 0 updated, 0 failed\n", r.given(file).ok(t, "write", r.Index, "-", "--id", "_id.$oid"))
	assert.Equal(t, []string{
		`{"_id":"a1","_source":{"n":1}}` + "\n", `{"_id":"a2","_source":{"n":2}}` + "\n",
		`{"_id":"a3","_source":{"n":3}}` + "\n", `{"_id":"a4","_source":{"n":4}}` + "\n",
	}, r.lines(r.Index))

	for _, c := range []struct {
		record, id, message string
		status              int
	}{
		{`{"_id":{"$oid":"b"}}`, "", `id attribute, such as "_id.$oid"`, exitFailed},
		{`{"_id":{"$oid":"b"}}`, "_id.oid", `"_id.oid"`, exitFailed},
		{`{"_id":{"k":7,"year":2020}}`, "_id.k", `warning: line 1: the member "_id.year"`, exitOK},
		{`{"_id":{"$oid":"b"},"sku":"s"}`, "sku", `warning: line 1: the member "_id.$oid"`, exitOK},
	} {
		result := r.given(c.record).run(t, "write", r.Index, "-", "--id="+c.id)
		assert.Equal(t, c.status, result.status, c.record)
		assert.Contains(t, result.stderr, c.message)
	}
}

func TestOneIDFromTwoIndicesIsNotReplaced(t *testing.T) {
	r := newWriteRig(t)
	r.Do("PUT", "/"+r.Index+"/_doc/1", `{"n":0}`)
	result := r.given(`{"_index":"north","_id":"1","_source":{"n":1}}
		{"_index":"south","_id":"1","_source":{"n":2}}
		{"_index":"south","_id":"2","_source":{"n":3}}
		{"_index":"south","_id":"2","_source":{"n":4}}
		{"_index":"south","_id":"2","_routing":"r","_source":{"n":5}}`).run(t, "write", r.Index, "-", "--replace")
	assert.Equal(t, exitFailed, result.status)
	assert.Equal(t, "write partial: 1 created, 3 updated, 1 failed\n", result.stdout)
	assert.Regexp(t, `line 2: .*"south".*"north"`, result.stderr)
	assert.Regexp(t, `warning: line 5: .*another routing`, result.stderr)
	assert.Contains(t, r.lines(r.Index), `{"_id":"1","_source":{"n":1}}`+"\n")
}
