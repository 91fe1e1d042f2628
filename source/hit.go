package source

import (
	"bytes"
	"encoding/json"

	"github.com/go-faster/jx"
)

// AppendLine appends the hit as one line of JSON, in the server's own form. A source keeps its bytes, unless it
// spans lines.
func (h Hit) AppendLine(to []byte) ([]byte, error) {
	line := jx.Writer{Buf: to}
	line.RawStr(`{"_index":`)
	line.Str(h.Index)
	if h.Type != "" {
		line.RawStr(`,"_type":`)
		line.Str(h.Type)
	}
	line.RawStr(`,"_id":`)
	line.Str(h.ID)
	if h.Routing != "" {
		line.RawStr(`,"_routing":`)
		line.Str(h.Routing)
	}
	if h.Source != nil {
		line.RawStr(`,"_source":`)
		line.Raw(h.Source)
	}
	if h.Fields != nil {
		line.RawStr(`,"fields":`)
		line.Raw(h.Fields)
	}
	if h.Highlight != nil {
		line.RawStr(`,"highlight":`)
		line.Raw(h.Highlight)
	}
	line.ObjEnd()
	if added := line.Buf[len(to):]; bytes.IndexByte(added, '\n') >= 0 || bytes.IndexByte(added, '\r') >= 0 {
		var compact bytes.Buffer
		if err := json.Compact(&compact, added); err != nil {
			return to, err
		}
		line.Buf = append(line.Buf[:len(to)], compact.Bytes()...)
	}
	return append(line.Buf, '\n'), nil
}
