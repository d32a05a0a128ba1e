package weights

import (
	"bufio"
	"encoding/binary"
	"io"
	"iter"
	"math"
	"strings"
)

const (
	opMark, opStop, opGlobal, opPersistentID = '(', '.', 'c', 'Q'
	opPut, opLongPut, opGet, opLongGet       = 'q', 'r', 'h', 'j'
)

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// storageKeys steps over a pickle's opcodes without carrying any out, and yields the keys of the tensors that it refers to.
// torch writes each as ("storage", class, key, device, size) and then BINPERSID. What is not understood ends the walk.
func storageKeys(pickle io.Reader) iter.Seq[string] {
	return func(yield func(string) bool) {
		r, key := bufio.NewReader(pickle), ""
		for {
			op, err := r.ReadByte()
			if err != nil || op == opStop {
				return
			}
			text, ok := skipArgument(r, op)
			switch {
			case !ok:
				return
			case op == opMark:
				key = ""
			case op != opGlobal && isNumber(text):
				key = text
			case op == opPersistentID && key != "" && !yield(key):
				return
			}
		}
	}
}

// The opcodes of protocols 2 to 5, by how their argument is laid out.
var (
	bareOps = "()012NQR]abdelostu}\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x92\x93\x94\x97\x98"
	// fixedOps have an argument of that many bytes, and countedOps a length of that many and then the bytes.
	fixedOps   = map[byte]int{'K': 1, 'h': 1, 'q': 1, 0x80: 1, 0x82: 1, 'M': 2, 0x83: 2, 'J': 4, 'j': 4, 'r': 4, 0x84: 4, 'G': 8, 0x95: 8}
	countedOps = map[byte]int{'C': 1, 'U': 1, 0x8a: 1, 0x8c: 1, 'B': 4, 'T': 4, 'X': 4, 0x8b: 4, 0x8d: 8, 0x8e: 8, 0x96: 8}
)

// skipArgument passes over an opcode's argument, and returns it if it is a short string or a global's name.
func skipArgument(r *bufio.Reader, op byte) (text string, ok bool) {
	const longestKey = 20
	switch {
	case strings.IndexByte(bareOps, op) >= 0:
		return "", true
	case op == opGlobal:
		_, moduleErr := r.ReadSlice('\n')
		name, nameErr := r.ReadSlice('\n')
		return strings.TrimSuffix(string(name), "\n"), moduleErr == nil && nameErr == nil
	case fixedOps[op] > 0:
		_, err := r.Discard(fixedOps[op])
		return "", err == nil
	case countedOps[op] == 0:
		return "", false
	}
	var count [8]byte
	if _, err := io.ReadFull(r, count[:countedOps[op]]); err != nil {
		return "", false
	}
	length := int(min(binary.LittleEndian.Uint64(count[:]), math.MaxInt32))
	if (op == 'X' || op == 0x8c) && length <= longestKey {
		short, _ := r.Peek(length) // Discard reports the same error
		text = string(short)
	}
	_, err := r.Discard(length)
	return text, err == nil
}
