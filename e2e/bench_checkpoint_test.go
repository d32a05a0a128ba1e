//go:build linux

package e2e

import (
	"bytes"
	encoding "encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

const (
	mib, gib = 1 << 20, 1 << 30
	// rounds is how often each tool does each piece of work. The median counts.
	rounds = 3
)

// mover is a program that moves a folder to and from an S3 server, at its default settings.
type mover struct {
	name string
	// prepare is not timed.
	prepare, up, down func(dir, name string) []string
}

func movers(b *testing.B, endpoint string) []mover {
	s5cmd, rclone, restic := need(b, "s5cmd"), need(b, "rclone"), need(b, "restic")
	snipe := func(verb string) func(dir, name string) []string {
		return func(dir, name string) []string {
			return []string{binary, "checkpoint", verb, dir, "--store", "s3://bucket", "--name", name, "--json"}
		}
	}
	remote := func(name string) string {
		return fmt.Sprintf(":s3,provider=Minio,env_auth,endpoint='%s':bucket/%s", endpoint, name)
	}
	repository := func(name string) string { return "--repo=s3:" + endpoint + "/bucket/" + name }
	return []mover{
		{name: "snipe", up: snipe("save"), down: snipe("restore")},
		{
			name: "s5cmd",
			up: func(dir, name string) []string {
				return []string{s5cmd, "--endpoint-url", endpoint, "sync", dir + "/", "s3://bucket/" + name + "/"}
			},
			down: func(dir, name string) []string {
				return []string{s5cmd, "--endpoint-url", endpoint, "cp", "s3://bucket/" + name + "/*", dir + "/"}
			},
		},
		{
			name: "rclone",
			up:   func(dir, name string) []string { return []string{rclone, "copy", dir, remote(name)} },
			down: func(dir, name string) []string { return []string{rclone, "copy", remote(name), dir} },
		},
		{
			name:    "restic",
			prepare: func(_, name string) []string { return []string{restic, repository(name), "init"} },
			up:      func(dir, name string) []string { return []string{restic, repository(name), "backup", dir} },
			down: func(dir, name string) []string {
				return []string{restic, repository(name), "restore", "latest:" + dir[:strings.LastIndex(dir, ".")], "--target", dir}
			},
		},
	}
}

// track is one S3 server, and the times taken against it.
type track struct {
	*user
	b        *testing.B
	endpoint string
	times    map[string]map[string][]time.Duration
	works    []string
	warm     int64
}

func newTrack(b *testing.B, endpoint string) *track {
	u := newUser(b)
	u.env = append(u.env, "AWS_ACCESS_KEY_ID=testkey", "AWS_SECRET_ACCESS_KEY=testsecret123", "AWS_REGION=us-east-1", "AWS_ENDPOINT_URL="+endpoint,
		"AWS_EC2_METADATA_DISABLED=true", "RESTIC_PASSWORD=benchmark")
	return &track{warm: 256 * mib, user: u, b: b, endpoint: endpoint, times: map[string]map[string][]time.Duration{}}
}

// run returns how long a command took, its peak memory in MiB, and its output.
func (t *track) run(args []string) (took time.Duration, peak int, stdout string) {
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = t.env, &out, &errs
	began := time.Now()
	must(t, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil {
				t.Fatalf("%v: %v\n%s", args, err, &errs)
			}
			return time.Since(began), peak, out.String()
		case <-time.After(20 * time.Millisecond):
			// The exit status's own figure would include this process's.
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
				kib, _ := strconv.Atoi(strings.Fields(rest)[0])
				peak = kib >> 10
			}
		}
	}
}

func (t *track) time(work, tool string, args []string) string {
	t.warmMemory()
	took, _, out := t.run(args)
	if t.times[work] == nil {
		t.times[work], t.works = map[string][]time.Duration{}, append(t.works, work)
	}
	t.times[work][tool] = append(t.times[work][tool], took)
	return out
}

// warmMemory fills and frees what the next step will write. A virtual machine may have handed
// its free pages back to its host, and getting them again would outweigh any program's own work.
func (t *track) warmMemory() {
	file, err := os.CreateTemp("", "warm-")
	must(t, err)
	must(t, os.Remove(file.Name()))
	for block, at := make([]byte, mib), int64(0); at < t.warm && err == nil; at += mib {
		_, err = file.WriteAt(block, at)
	}
	must(t, errors.Join(err, file.Close()))
}

// race gives each tool, in turn, a fresh place in the store for each round.
func (t *track) race(dir string, round func(m mover, name string)) {
	for i := range rounds {
		for _, m := range movers(t.b, t.endpoint) {
			name := fmt.Sprint(filepath.Base(dir), "-", m.name, "-", i)
			if m.prepare != nil {
				t.run(m.prepare(dir, name))
			}
			round(m, name)
			t.run([]string{need(t, "s5cmd"), "--endpoint-url", t.endpoint, "rm", "s3://bucket/" + name + "/*"})
		}
	}
	for _, work := range t.works {
		line, own, fastest := work+":", time.Duration(0), time.Hour
		for _, m := range movers(t.b, t.endpoint) {
			median := slices.Sorted(slices.Values(t.times[work][m.name]))[rounds/2]
			if line += fmt.Sprintf("  %s %.2f s", m.name, median.Seconds()); m.name == "snipe" {
				own = median
			} else {
				fastest = min(fastest, median)
			}
		}
		t.Logf("%s  → %.2f× as fast as the fastest peer", line, fastest.Seconds()/own.Seconds())
	}
}

func (t *track) upAndDown(m mover, dir, name string) {
	t.time("up", m.name, m.up(dir, name))
	t.time("down", m.name, m.down(dir+".back", name))
	t.run([]string{"diff", "-rq", dir, dir + ".back"})
	must(t, os.RemoveAll(dir+".back"))
}

// writeWeights writes a safetensors file of normally distributed numbers, of 4 or 2 bytes each, in tensors of 16 MiB.
func writeWeights(t testing.TB, path string, size, width int, seed uint64) {
	const tensor = 16 * mib
	var header []string
	for at := 0; at < size; at += tensor {
		header = append(header, fmt.Sprintf(`"w%d":{"dtype":"%s","shape":[%d],"data_offsets":[%d,%d]}`, at/tensor, map[int]string{4: "F32", 2: "BF16"}[width], tensor/width, at, at+tensor))
	}
	text := "{" + strings.Join(header, ",") + "}"
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	must(t, err)
	_, err = file.Write(append(encoding.LittleEndian.AppendUint64(nil, uint64(len(text))), text...))
	random := rand.New(rand.NewPCG(seed, 0))
	for at := 0; at < size && err == nil; at += tensor {
		_, err = file.Write(weights(random, tensor, width))
	}
	must(t, errors.Join(err, file.Close()))
}

func weights(random *rand.Rand, size, width int) []byte {
	data := make([]byte, 0, size+4)
	for len(data) < size {
		if bits := math.Float32bits(float32(random.NormFloat64() * 0.02)); width == 4 {
			data = encoding.LittleEndian.AppendUint32(data, bits)
		} else {
			data = encoding.LittleEndian.AppendUint16(data, uint16(bits>>16))
		}
	}
	return data[:size]
}

func writeSmallFiles(t testing.TB, dir string, count, size int) {
	random, data := rand.NewChaCha8([32]byte{}), make([]byte, size)
	for i := range count {
		_, _ = random.Read(data)
		tree{fmt.Sprintf("%03d/%d.dat", i/1000, i): string(data)}.Write(t, dir)
	}
}

func BenchmarkCheckpointWeights(b *testing.B) {
	t, dir := newTrack(b, startMinIO(b)), filepath.Join(b.TempDir(), "weights")
	writeWeights(b, dir+"/model.safetensors", gib, 4, 1)
	random := rand.New(rand.NewPCG(2, 0))
	t.warm = gib * 3 / 2
	t.race(dir, func(m mover, name string) {
		t.upAndDown(m, dir, name)
		t.time("nothing changed", m.name, m.up(dir, name))

		time.Sleep(time.Second) // s5cmd goes by whole seconds
		file, err := os.OpenFile(dir+"/model.safetensors", os.O_WRONLY, 0)
		must(b, err)
		_, err = file.WriteAt(weights(random, gib/100, 4), mib+random.Int64N(gib*9/10))
		must(b, errors.Join(err, file.Close()))
		var saved struct {
			Sent float64 `json:"sent_bytes"`
		}
		if out := t.time("1 % changed", m.name, m.up(dir, name)); m.name == "snipe" {
			must(b, json.Unmarshal([]byte(out), &saved))
			b.Logf("snipe sent %.1f %% of the bytes", saved.Sent*100/gib)
		}
	})
}

func BenchmarkCheckpointSmallFiles(b *testing.B) {
	t, dir := newTrack(b, startMinIO(b)), filepath.Join(b.TempDir(), "small")
	writeSmallFiles(b, dir, 2000, 16<<10)
	time.Sleep(time.Second)
	t.race(dir, func(m mover, name string) { t.upAndDown(m, dir, name) })
}

// narrowLink relays to a server, with all that goes up sharing that many bytes a second.
func narrowLink(b *testing.B, endpoint string, bytesPerSecond int) string {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	must(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	limiter := rate.NewLimiter(rate.Limit(bytesPerSecond), 256<<10)
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := new(net.Dialer).DialContext(b.Context(), "tcp", strings.TrimPrefix(endpoint, "http://"))
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		for data := make([]byte, 64<<10); err == nil; {
			var n int
			if n, err = client.Read(data); n > 0 && limiter.WaitN(b.Context(), n) == nil {
				_, err = server.Write(data[:n])
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return "http://" + listener.Addr().String()
}

func BenchmarkCheckpointSlowLink(b *testing.B) {
	t, dir := newTrack(b, narrowLink(b, startMinIO(b), 100e6/8)), filepath.Join(b.TempDir(), "bf16")
	writeWeights(b, dir+"/model.safetensors", 256*mib, 2, 1)
	t.race(dir, func(m mover, name string) { t.time("up at 100 Mbit/s", m.name, m.up(dir, name)) })
}

// BenchmarkScale needs 32 GiB of disk.
func BenchmarkScale(b *testing.B) {
	t := newTrack(b, startMinIO(b))
	snipe := movers(b, t.endpoint)[0]
	big := func(files int) func(string) {
		return func(dir string) {
			for i := range files {
				writeWeights(b, fmt.Sprintf("%s/%d.safetensors", dir, i), gib, 4, uint64(i))
			}
		}
	}
	for i, load := range []struct {
		name  string
		write func(dir string)
	}{
		{"10,000 files", func(dir string) { writeSmallFiles(b, dir, 10_000, 4<<10) }}, {"100,000 files", func(dir string) { writeSmallFiles(b, dir, 100_000, 4<<10) }},
		{"1 GiB", big(1)}, {"10 GiB", big(10)},
	} {
		dir, name, line := filepath.Join(b.TempDir(), "load"), fmt.Sprint("load-", i), load.name+":"
		load.write(dir)
		for _, step := range []struct {
			name string
			args []string
		}{{"up", snipe.up(dir, name)}, {"changed", snipe.up(dir, name)}, {"down", snipe.down(dir+".back", name)}} {
			syscall.Sync()
			took, peak, _ := t.run(step.args)
			line += fmt.Sprintf("  %s %.2f s, %d MiB", step.name, took.Seconds(), peak)
			tree{"new": "x"}.Write(b, dir)
		}
		b.Log(line)
		must(b, os.RemoveAll(filepath.Dir(dir)))
	}
}
