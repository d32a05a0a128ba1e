//go:build unix

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// distant is machines that are a round trip of that length away.
type distant struct {
	*openSSH
	roundTrip time.Duration
	port      int
	// carried counts the bytes of both directions, if there is any delay.
	carried atomic.Int64
}

func (d *distant) Boot(spec sandbox.MachineSpec) (sandbox.Login, error) {
	login, err := d.openSSH.Boot(spec)
	if err == nil && d.roundTrip > 0 {
		login.Port, err = d.relayTo(login.Port)
	}
	d.port = login.Port
	return login, err
}

func (d *distant) relayTo(port int) (int, error) {
	listener, err := new(net.ListenConfig).Listen(d.t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	context.AfterFunc(d.t.Context(), func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		time.Sleep(d.roundTrip) // TCP's handshake
		server, err := new(net.Dialer).DialContext(d.t.Context(), "tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			go d.carry(server, client)
			d.carry(client, server)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, nil //nolint:forcetypeassert // it listens on TCP
}

// carry delivers what it reads half a round trip later, with no limit on how much is on its way.
func (d *distant) carry(to io.WriteCloser, from io.Reader) {
	type packet struct {
		data []byte
		due  time.Time
	}
	defer to.Close()
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for err := error(nil); err == nil; {
			var n int
			data := make([]byte, 64<<10)
			n, err = from.Read(data)
			d.carried.Add(int64(n))
			packets <- packet{data[:n], time.Now().Add(d.roundTrip / 2)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction sees the end
	}
}

// BenchmarkWarmRun times Enter to the job's first line with one file of 2,000 changed, beside rsync followed by ssh.
func BenchmarkWarmRun(b *testing.B) {
	for _, roundTrip := range []time.Duration{0, 50 * time.Millisecond} {
		b.Run(roundTrip.String(), func(b *testing.B) {
			machines, market := &distant{openSSH: newOpenSSH(b, standInNVML(b, "-DOLD_DRIVER")), roundTrip: roundTrip}, quickMarket()
			market.Machines = machines
			u := newUser(b).withSandbox(sandbox.Options{Market: market})
			for i := range 2000 {
				tree{fmt.Sprintf("pkg%d/%d.py", i%50, i): strings.Repeat(fmt.Sprintln("x =", i), 500)}.Write(b, u.dir)
			}
			u.snipe(0, "up", "dev", "--type", "4090", "--workdir", ".")
			u.editConfig("rate: 600", "rate: 10")
			ssh := shell.Quote(need(b, "ssh"), "-F", "/dev/null", "-p", fmt.Sprint(machines.port), "-i", machines.dir+"/id",
				"-o", "UserKnownHostsFile="+machines.dir+"/known", "-o", "StrictHostKeyChecking=accept-new")
			// rsync cannot do with a login that prints a banner.
			tree{".bashrc": ""}.Write(b, machines.dir+"/"+u.Market.Instances()[len(u.Market.Instances())-1].ID)
			pair := fmt.Sprintf("%s -a -e %s ./ root@127.0.0.1:copy/ && %s root@127.0.0.1 'cd copy && sh train.sh'", need(b, "rsync"), shell.Quote(ssh), ssh)

			var snipe, peer, warmUp samples
			round, requests := 0, len(u.Market.Requests(""))
			play := func(snipe, peer *samples) {
				round++
				tree{"train.sh": fmt.Sprint("echo ", strings.Repeat("x", round))}.Write(b, u.dir)
				other := exec.CommandContext(b.Context(), "sh", "-c", pair)
				other.Dir = u.dir
				peer.add(untilLine(b, other, round))
				snipe.add(untilLine(b, u.command("-m", "dev", "--", "sh", "train.sh").Cmd, round))
			}
			play(&warmUp, &warmUp)
			for b.Loop() {
				play(&snipe, &peer)
			}
			snipe.report(b, "ms")
			peer.report(b, "rsync+ssh-ms")
			b.ReportMetric(float64(len(u.Market.Requests(""))-requests), "requests")
		})
	}
}

// untilLine runs a command, and returns how long its first line took, which must have that length.
func untilLine(b *testing.B, cmd *exec.Cmd, length int) time.Duration {
	cmd.Stdout = nil
	out, err := cmd.StdoutPipe()
	must(b, err)
	began := time.Now()
	must(b, cmd.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	took := time.Since(began)
	if err := cmd.Wait(); err != nil || len(line) != length+1 {
		b.Fatalf("%v printed %q: %v\n%v", cmd.Args, line, err, cmd.Stderr)
	}
	return took
}
