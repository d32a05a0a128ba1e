package weights

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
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
	} else if folder, _, nested := strings.Cut(archive.File[0].Name, "/"); nested && path.Ext(archive.File[0].Name) != ".npy" { // NumPy's keys may have slashes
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
