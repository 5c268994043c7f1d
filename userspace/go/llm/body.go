// SPDX-License-Identifier: MIT

package llm

import (
	"bytes"
	"io"
	"sync"

	"leaky"
)

// The last event of the Responses API repeats the whole answer. A longer line is skipped.
const lineMax = 4 << 20

// A meteredBody reads the usage in a reply as it passes.
type meteredBody struct {
	body     io.ReadCloser
	isStream bool
	turn     leaky.Turn

	mu     sync.Mutex // It guards these two, since Close may interrupt a Read.
	tokens *tokens
	kept   []byte // the current line of a stream, or else all that has been read
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isStream {
		b.splitLines(p[:n])
	} else if len(b.kept) < bodyMax {
		b.kept = append(b.kept, p[:n]...)
	}
	if err != nil {
		b.end()
	}
	return n, err
}

// A decoder of JSON stops at the last brace, and never sees the end of the body.
func (b *meteredBody) Close() error {
	b.mu.Lock()
	b.end()
	b.mu.Unlock()
	return b.body.Close()
}

func (b *meteredBody) end() {
	if !b.isStream {
		b.take(b.kept)
	}
	b.kept = nil
}

func (b *meteredBody) splitLines(text []byte) {
	for {
		end := bytes.IndexAny(text, "\r\n")
		if end < 0 {
			end = len(text)
		}
		if len(b.kept) <= lineMax {
			b.kept = append(b.kept, text[:end]...)
		}
		if end == len(text) {
			return
		}
		if bytes.HasPrefix(b.kept, []byte("data:")) && len(b.kept) <= lineMax {
			b.take(b.kept[len("data:"):])
		}
		b.kept, text = b.kept[:0], text[end+1:]
	}
}

func (b *meteredBody) take(message []byte) {
	// Most events need not be parsed.
	if bytes.Contains(message, []byte(`"usage"`)) {
		b.tokens.take(parseObject(message))
		cost, output := b.tokens.figures()
		b.turn.SetCost(cost)
		b.turn.SetOutput(output)
	}
}
