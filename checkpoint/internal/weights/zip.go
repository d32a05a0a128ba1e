package weights

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
)

var (
	zipMagic = []byte("PK\x03\x04")
	// zipEnd begins the record that ends an archive. The zeros are disk numbers, and keep it from turning up in a tensor by chance.
	zipEnd = []byte("PK\x05\x06\x00\x00\x00\x00")
)

const zipEndSize = 22

// inspectZip knows the archives of torch, Keras and NumPy. Any other is somebody's data, and is left alone.
func inspectZip(name string, head []byte, file io.ReaderAt, size int64) Report {
	if !Named(name) && path.Ext(name) != ".npz" && !bytes.Contains(head, []byte("/data.pkl")) {
		return Report{}
	}
	archive, err := zip.NewReader(file, size)
	unreadable := err != nil && !errors.Is(err, zip.ErrInsecurePath)
	// A shard of torch.distributed.checkpoint is an archive for each tensor, one after the other.
	if unreadable || len(archive.File) == 0 || path.Ext(name) == ".distcp" {
		return inspectZipEnd(file, size)
	}
	report, members := Report{Known: true}, map[string]*zip.File{}
	for _, member := range archive.File {
		members[member.Name] = member
		if member.Method != zip.Store || member.CompressedSize64 < largeTensor {
			continue
		}
		offset, err := member.DataOffset()
		if err != nil {
			return inspectZipEnd(file, size)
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

// inspectZipEnd is for a layout that is not understood. It is torn only if an archive has been begun and not ended.
func inspectZipEnd(file io.ReaderAt, size int64) Report {
	end := lastIndex(file, size, zipEnd)
	if end < 0 || end+zipEndSize > size {
		return torn("its archive is cut off")
	}
	next := make([]byte, len(zipMagic))
	n, _ := file.ReadAt(next, end+zipEndSize) // the reader keeps a disk's error
	if n > 0 && bytes.HasPrefix(zipMagic, next[:n]) {
		return torn("its last archive is cut off")
	}
	return Report{Known: true}
}

// lastIndex returns the offset of the last occurrence of mark, or -1.
func lastIndex(file io.ReaderAt, size int64, mark []byte) int64 {
	const stride = 256 << 10
	window := make([]byte, stride+len(mark))
	for end := size; end > 0; end -= stride {
		start := max(end-stride, 0)
		n, _ := io.NewSectionReader(file, 0, size).ReadAt(window, start) // the reader keeps a disk's error
		if at := bytes.LastIndex(window[:n], mark); at >= 0 {
			return start + int64(at)
		}
	}
	return -1
}

// checkKeras finds a save that stopped before the weights.
func checkKeras(members map[string]*zip.File) string {
	for name := range members {
		if name != "metadata.json" && name != "config.json" {
			return ""
		}
	}
	return "it lacks its weights"
}

// torchRecords are the members that torch adds to every archive, even to one whose save an exception has cut short.
var torchRecords = []string{"version", "byteorder", ".format_version", ".storage_alignment", ".data/version", ".data/serialization_id"}

// checkTorch finds such a save, which leaves a valid archive with members missing.
func checkTorch(folder string, members map[string]*zip.File) string {
	pickle := members[folder+"/data.pkl"]
	if pickle == nil {
		for name := range members {
			if !slices.Contains(torchRecords, strings.TrimPrefix(name, folder+"/")) {
				return ""
			}
		}
		return "it lacks data.pkl"
	}
	stream, err := pickle.Open()
	if err != nil {
		return ""
	}
	defer stream.Close()
	for key := range storageKeys(io.LimitReader(stream, 1<<30)) {
		if members[folder+"/data/"+key] == nil {
			return "it lacks the tensor data/" + key
		}
	}
	return ""
}
