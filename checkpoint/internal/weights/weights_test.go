package weights

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

// archive takes names and contents in turn, and stores them uncompressed, as torch does.
func archive(members ...string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for pair := range slices.Chunk(members, 2) {
		member, _ := w.CreateHeader(&zip.FileHeader{Name: pair[0]}) // into memory
		_, _ = io.WriteString(member, pair[1])
	}
	_ = w.Close()
	return out.Bytes()
}

func unicode(text string) string {
	return "X" + string(binary.LittleEndian.AppendUint32(nil, uint32(len(text)))) + text
}

// pickleOf is a list, in protocol 2, with a reference to each storage.
func pickleOf(keys ...string) string {
	pickle := "\x80\x02]q\x00(" + unicode("12345") // a number that is no key
	for _, key := range keys {
		pickle += "(" + unicode("storage") + "q\x01ctorch\nFloatStorage\nq\x02" + unicode(key) + unicode("cuda:0") + "KQtq\x03Q"
	}
	return pickle + "e."
}

// legacy has three storages of two elements, of which the last names its class by number.
func legacy(class string) []byte {
	storage := func(class, key string) string {
		return "(" + unicode("storage") + class + unicode(key) + unicode("cpu") + "K\x02NtQ"
	}
	object := "\x80\x02](" + storage("ctorch\nFloatStorage\nq\x02", "11") + storage("ctorch\n"+class+"\nq\x03", "22") + storage("h\x02", "33") + "e."
	const two = "\x02\x00\x00\x00\x00\x00\x00\x00"
	return []byte(string(legacyMagic) + ".\x80\x02M\xe9\x03.\x80\x02}." + object +
		"\x80\x02](" + unicode("11") + unicode("22") + unicode("33") + "e." + two + "aaaabbbb" + two + "ccdd" + two + "eeeeffff")
}

// legacyTorch has one storage, of two floats.
func legacyTorch() []byte {
	pickles := string(legacyMagic) + ".\x80\x02M\xe9\x03.\x80\x02}." + pickleOf("7") + "\x80\x02]" + unicode("7") + "a."
	return append(binary.LittleEndian.AppendUint64([]byte(pickles), 2), make([]byte, 8)...)
}

func safetensors(header string, dataSize int) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), make([]byte, dataSize))
}

func hdf5(version, flags byte, end uint64) []byte {
	file := append(slices.Clone(hdf5Magic), make([]byte, 92)...)
	widthAt, flagsAt, endAt := 9, 11, 28
	if version == 0 {
		widthAt, flagsAt, endAt = 13, 20, 40
	}
	file[8], file[widthAt], file[flagsAt] = version, 8, flags
	binary.LittleEndian.PutUint64(file[endAt:], end)
	return file
}

// A padded file is whole, and so are some of its beginnings.
const whole, padded, unknown = "whole", "padded", "unknown"

type sample struct {
	name string
	data []byte
	// verdict is whole, unknown, or a part of why it is torn.
	verdict string
}

func samples() []sample {
	torch := archive("m/data.pkl", pickleOf("0", "1"), "m/data/0", "a", "m/data/1", "b", "m/version", "3")
	const tensors = `{"__metadata__":{"format":"pt"},"b":{"data_offsets":[4,12]},"a":{"data_offsets":[0,4]}}`
	return []sample{
		{"last.pt", torch, whole},
		{"no-extension", torch, whole},
		{"last.pth.tar", torch[:len(torch)-1], "cut off"},
		{"last.pt", archive("m/data.pkl", pickleOf("0", "1"), "m/data/0", "a"), "lacks the tensor data/1"},
		{"last.pt", archive("m/version", "3"), "lacks data.pkl"},
		{"last.pt", nil, "empty"},
		{"old.pt", legacyTorch(), whole},
		{"other.pt", []byte("\x80\x02\x8a\x0a and so on"), unknown},
		{"old.pt", legacy("HalfStorage"), whole},
		{"old.pt", legacy("FutureStorage"), unknown},
		{"photos.zip", torch[:20], unknown},
		{"empty.txt", nil, unknown},
		{"w.npz", archive("w.npy", "a"), whole},
		{"nested.npz", archive("params/dense/kernel.npy", "a"), whole},
		{"m.keras", archive("metadata.json", "{}", "config.json", "{}", "model.weights.h5", ""), whole},
		{"m.keras", archive("metadata.json", "{}", "config.json", "{}"), "lacks its weights"},
		{"m.keras", archive("config.json", "{}", "model_00000.weights.h5", ""), whole},
		{"other.ckpt", archive("model/params.bin", "a"), whole},
		{"future.pt", archive("m/data.pkl", "\xff"+pickleOf("0")), whole},
		{"__0_0.distcp", slices.Concat(torch, archive("m/data.pkl", pickleOf("0"), "m/data/0", "a")), whole},
		{"__0_0.distcp", slices.Concat(torch, make([]byte, 1<<20)), whole},
		{"__0_0.distcp", slices.Concat(torch, torch[:len(torch)-1]), "cut off"},
		{"__0_0.distcp", slices.Concat(torch, torch[:2]), "cut off"},
		{"__0_0.distcp", slices.Concat(torch, torch[:50], make([]byte, 1<<20)), "cut off"},
		{"m.safetensors", safetensors(tensors, 12), whole},
		{"padded.safetensors", safetensors(tensors, 64), padded},
		{"m.safetensors", safetensors(tensors, 11), "ends before"},
		{"m.safetensors", safetensors(`{"__metadata__":{"loss":NaN}}`, 0), unknown},
		{"m.safetensors", safetensors(`{"a":{"data_offsets":[4,0]}}`, 4), unknown},
		{"m.safetensors", safetensors(`{"a":{"data_offsets":[0,9223372036854775807]}}`, 4), "ends before"},
		{"m.safetensors", make([]byte, 100), "no header yet"},
		{"m.safetensors", []byte("version https://git-lfs"), unknown},
		{"m.h5", hdf5(0, 0, 100), whole},
		{"m.h5", hdf5(3, 0, 100), whole},
		{"m.h5", hdf5(0, 1, 96), "not been flushed"},
		{"m.h5", hdf5(0, 1, 100), whole},
		{"m.h5", hdf5(3, 0, 96), padded},
		{"m.h5", hdf5(3, 0, 101), "ends before"},
		{"m.h5", hdf5(9, 0, 100), unknown},
	}
}

func inspect(t *testing.T, name string, data []byte) Report {
	t.Helper()
	report, err := Inspect(name, bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestVerdicts(t *testing.T) {
	for i, s := range samples() {
		report, verdict := inspect(t, s.name, s.data), unknown
		if report.Torn != "" {
			verdict = report.Torn
		} else if report.Known {
			verdict = whole
		}
		if !strings.Contains(verdict, s.verdict) && (s.verdict != padded || verdict != whole) {
			t.Errorf("sample %d, %s: %s, want %s", i, s.name, verdict, s.verdict)
		}
	}
}

func TestNoBeginningPassesForTheWhole(t *testing.T) {
	for _, s := range samples() {
		if s.verdict != whole || !Named(s.name) {
			continue
		}
		for size := range s.data {
			if s.name == "m.safetensors" && size > 0 && size < 4 { // a part of a number, which could be anything
				continue
			}
			if inspect(t, s.name, s.data[:size]).Torn == "" {
				t.Errorf("%d of the %d bytes of %s pass", size, len(s.data), s.name)
			}
		}
	}
}

func TestLargeTensorsAreFound(t *testing.T) {
	large := strings.Repeat("w", largeTensor)
	torch := archive("m/data.pkl", pickleOf("0", "1"), "m/data/0", large[1:], "m/data/1", large)
	if got, want := inspect(t, "m.pt", torch).Tensors, []Span{{int64(bytes.Index(torch, []byte(large))), largeTensor}}; !slices.Equal(got, want) {
		t.Errorf("torch: %v, want %v", got, want)
	}
	header := fmt.Sprintf(`{"b":{"data_offsets":[%d,%d]},"a":{"data_offsets":[0,%[1]d]},"overlap":{"data_offsets":[1,%[2]d]}}`, largeTensor, 2*largeTensor)
	start := int64(8 + len(header))
	if got, want := inspect(t, "m.safetensors", safetensors(header, 2*largeTensor)).Tensors, []Span{{start, largeTensor}, {start + largeTensor, largeTensor}}; !slices.Equal(got, want) {
		t.Errorf("safetensors: %v, want %v", got, want)
	}
}

func TestNamed(t *testing.T) {
	for name, want := range map[string]bool{"a/last.pt": true, "c.pth.tar": true, "pytorch_model.bin": true, "model/training_args.bin": false, "a.tar": false, "pt": false} {
		if Named(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

// badDisk has only the first 64 bytes of a file.
type badDisk []byte

var errDisk = errors.New("input/output error")

func (d badDisk) ReadAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > 64 {
		return 0, errDisk
	}
	return copy(p, d[offset:]), nil
}

func TestABadDiskIsNoTornFile(t *testing.T) {
	for _, s := range samples() {
		if s.verdict == whole && s.name != "m.h5" { // whose start is all that is read
			if _, err := Inspect(s.name, badDisk(s.data), int64(len(s.data))); !errors.Is(err, errDisk) {
				t.Errorf("%s: %v", s.name, err)
			}
		}
	}
	if report, err := Inspect("m.pt", strings.NewReader("PK"), 100); report.Torn == "" || err != nil {
		t.Errorf("a file that has shrunk: %+v, %v", report, err)
	}
}

var pickles = map[string][]string{
	pickleOf("0", "17"): {"0", "17"},
	pickleOf():          nil,
	"\x80\x04\x95\x00\x00\x00\x00\x00\x00\x00\x00(\x8c\x017\x94tQ.": {"7"},
	"C\x06(\x8c\x017tQ.":                        nil, // inside a string of bytes
	"." + pickleOf("0"):                         nil,
	"\xff" + pickleOf("0"):                      nil,
	"\x8e\xff\xff\xff\xff\xff\xff\xff\xff(tQ.":  nil,
	pickleOf("0", "1")[:len(pickleOf("0"))+9*5]: {"0"},
}

func TestStorageKeys(t *testing.T) {
	for pickle, want := range pickles {
		if got := slices.Collect(storageKeys(strings.NewReader(pickle))); !slices.Equal(got, want) {
			t.Errorf("%q: %q, want %q", pickle, got, want)
		}
	}
}

// stretched is a file with zeros in its middle, so that a small input can have large tensors.
type stretched struct {
	data     []byte
	at, hole int64
}

func (s stretched) ReadAt(p []byte, offset int64) (int, error) {
	for i := range p {
		switch at := offset + int64(i); {
		case at < s.at:
			p[i] = s.data[at]
		case at < s.at+s.hole:
			p[i] = 0
		case at-s.hole < int64(len(s.data)):
			p[i] = s.data[at-s.hole]
		default:
			return i, io.EOF
		}
	}
	return len(p), nil
}

func FuzzInspect(f *testing.F) {
	for _, s := range samples() {
		f.Add(s.name, s.data, uint16(0), false)
	}
	header := safetensors(fmt.Sprintf(`{"a":{"data_offsets":[0,%d]}}`, largeTensor), 0)
	f.Add("m.safetensors", header, uint16(len(header)), true)
	zeros := make([]byte, largeTensor)
	before, after, _ := bytes.Cut(archive("m/data.pkl", pickleOf("0"), "m/data/0", string(zeros)), zeros)
	f.Add("m.pt", slices.Concat(before, after), uint16(len(before)), true)

	f.Fuzz(func(t *testing.T, name string, data []byte, at uint16, hole bool) {
		file := stretched{data: data, at: int64(min(int(at), len(data)))}
		if hole {
			file.hole = largeTensor
		}
		size, end := int64(len(data))+file.hole, int64(0)
		report, err := Inspect(name, file, size)
		if err != nil || !report.Known && (report.Torn != "" || report.Tensors != nil) {
			t.Fatalf("%+v, %v", report, err)
		}
		for _, tensor := range report.Tensors {
			if tensor.Offset < end || tensor.Offset > size || tensor.Size < largeTensor || tensor.Size > size-tensor.Offset {
				t.Fatalf("%v in a file of %d bytes", report.Tensors, size)
			}
			end = tensor.Offset + tensor.Size
		}
	})
}

// FuzzPickle builds the archive around its input, which a mutation of a whole file would seldom reach.
func FuzzPickle(f *testing.F) {
	for pickle := range pickles {
		f.Add(pickle)
	}
	f.Fuzz(func(t *testing.T, pickle string) {
		members := []string{"m/data.pkl", pickle}
		for key := range storageKeys(strings.NewReader(pickle)) {
			if !strings.Contains(pickle, key) || strings.Trim(key, "0123456789") != "" {
				t.Fatalf("the key %q", key)
			}
			members = append(members, "m/data/"+key, "")
		}
		if report := inspect(t, "m.pt", archive(members...)); report.Torn != "" {
			t.Fatalf("with every tensor: %s", report.Torn)
		}
		if report := inspect(t, "m.pt", archive(members[:2]...)); (report.Torn != "") != (len(members) > 2) {
			t.Fatalf("with none of %q: %+v", members[2:], report)
		}
	})
}
