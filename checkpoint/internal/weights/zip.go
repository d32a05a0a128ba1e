package weights

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math"
	"path"
	"strings"
)

var zipMagic = []byte("PK\x03\x04")

// inspectZip knows the archives of torch, Keras and NumPy. Any other is somebody's data, and is left alone.
func inspectZip(name string, head []byte, file io.ReaderAt, size int64) Report {
	if !Named(name) && path.Ext(name) != ".npz" && !bytes.Contains(head, []byte("/data.pkl")) {
		return Report{}
	}
	archive, err := zip.NewReader(file, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) || len(archive.File) == 0 {
		return torn("its archive is cut off")
	}
	report, members := Report{Known: true}, map[string]*zip.File{}
	for _, member := range archive.File {
		if members[member.Name] = member; member.Method != zip.Store || member.CompressedSize64 < largeTensor {
			continue
		}
		offset, err := member.DataOffset()
		if err != nil {
			return torn("its archive is damaged")
		}
		report.Tensors = append(report.Tensors, Span{offset, int64(member.CompressedSize64)})
	}
	if path.Ext(name) == ".keras" {
		report.Torn = checkKeras(members)
	} else if folder, _, nested := strings.Cut(archive.File[0].Name, "/"); nested {
		report.Torn = checkTorch(folder, members)
	}
	return report
}

func checkKeras(members map[string]*zip.File) string {
	for _, needed := range []string{"metadata.json", "config.json"} {
		if members[needed] == nil {
			return "it lacks " + needed
		}
	}
	if members["model.weights.h5"] == nil && members["model.weights.npz"] == nil && members["model.weights.json"] == nil {
		return "it lacks model.weights.h5"
	}
	return ""
}

// checkTorch finds a save that an exception cut short, which leaves a valid archive with members missing.
func checkTorch(folder string, members map[string]*zip.File) string {
	pickle := members[folder+"/data.pkl"]
	if pickle == nil {
		for name := range members {
			if strings.HasSuffix(name, "/data.pkl") || strings.HasSuffix(name, "/archive_format") { // an exported program
				return ""
			}
		}
		return "it lacks data.pkl"
	}
	stream, err := pickle.Open()
	if err != nil {
		return "its archive is damaged"
	}
	defer stream.Close()
	for key := range storageKeys(io.LimitReader(stream, 1<<30)) {
		if members[folder+"/data/"+key] == nil {
			return "it lacks the tensor data/" + key
		}
	}
	return ""
}

// storageKeys steps over a pickle's opcodes without carrying any out, and yields the keys of the tensors that it refers to.
// torch writes each as ("storage", class, key, device, size) and then BINPERSID. What is not understood ends the walk.
func storageKeys(pickle io.Reader) iter.Seq[string] {
	const mark, persistentID, stop = '(', 'Q', '.'
	return func(yield func(string) bool) {
		r, key := bufio.NewReader(pickle), ""
		for {
			op, err := r.ReadByte()
			if err != nil || op == stop {
				return
			}
			text, ok := skipArgument(r, op)
			switch {
			case !ok:
				return
			case op == mark:
				key = ""
			case text != "" && strings.Trim(text, "0123456789") == "":
				key = text
			case op == persistentID && key != "" && !yield(key):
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

// skipArgument passes over an opcode's argument, and returns it if it is a short string.
func skipArgument(r *bufio.Reader, op byte) (text string, ok bool) {
	const global, longestKey = 'c', 20
	switch {
	case strings.IndexByte(bareOps, op) >= 0:
		return "", true
	case op == global:
		_, moduleErr := r.ReadSlice('\n')
		_, nameErr := r.ReadSlice('\n')
		return "", moduleErr == nil && nameErr == nil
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
		short, _ := r.Peek(length) // Discard meets the same end
		text = string(short)
	}
	_, err := r.Discard(length)
	return text, err == nil
}
