package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpu-snipe/snipe/internal/base/clock"
)

// stallTime is how long a transfer may move nothing before it is given up.
const stallTime = 2 * time.Minute

var errStalled = fmt.Errorf("the store has moved nothing for %v", stallTime)

// meterKey holds, in a context, the func(int) that is told of the bytes that its transfer moves.
type meterKey struct{}

// pacer holds a store's transfers to its bandwidth. The zero value has no limit.
type pacer struct{ limiter *rate.Limiter }

// sip is the most that moves at once under a limit, so that other traffic on the link is not held up.
const sip = 32 << 10

func newPacer(bytesPerSecond int64) pacer {
	if bytesPerSecond <= 0 {
		return pacer{}
	}
	return pacer{rate.NewLimiter(rate.Limit(bytesPerSecond), 4*sip)}
}

// transfer is one request's flow of bytes. Its context ends if they stall.
type transfer struct {
	context.Context
	pacer
	meter    func(int)
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (p pacer) begin(ctx context.Context) *transfer {
	t := &transfer{pacer: p}
	t.meter, _ = ctx.Value(meterKey{}).(func(int))
	t.Context, t.cancel = context.WithCancelCause(ctx)
	t.watchdog = time.AfterFunc(stallTime, func() { t.cancel(errStalled) })
	return t
}

func (t *transfer) end() {
	t.watchdog.Stop()
	t.cancel(nil)
}

// explain keeps a stall from passing for the caller's own cancellation.
func (t *transfer) explain(err error) error {
	if err != nil && errors.Is(context.Cause(t), errStalled) {
		return errStalled
	}
	return err
}

func (t *transfer) reader(r io.Reader) io.Reader { return pacedReader{r, t} }

type pacedReader struct {
	r io.Reader
	t *transfer
}

func (p pacedReader) Read(data []byte) (int, error) {
	t := p.t
	if t.limiter != nil {
		data = data[:min(len(data), sip)]
	}
	n, err := p.r.Read(data)
	if n > 0 && t.limiter != nil {
		t.watchdog.Stop() // waiting for one's turn is no stall
		// Not WaitN, which would fail at once for a deadline that is still ahead.
		err = cmp.Or(clock.Sleep(t, t.limiter.ReserveN(time.Now(), n).Delay()), err)
	}
	t.watchdog.Reset(stallTime)
	if t.meter != nil {
		t.meter(n)
	}
	if errors.Is(err, io.EOF) {
		return n, err
	}
	return n, t.explain(err)
}

// readObject reads an object of that size, into buffer if there is room.
func readObject(r io.Reader, size int64, buffer []byte) ([]byte, error) {
	if size < 0 {
		return io.ReadAll(io.LimitReader(r, largestObject))
	} else if size > largestObject {
		return nil, fmt.Errorf("an object of %d bytes is none of snipe's", size)
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(r, buffer)
	return buffer, err
}

// pacedTransport paces the bodies of requests and replies.
type pacedTransport struct {
	pacer
	next http.RoundTripper
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// loan is a request's body, which a transport may go on reading after the reply. By then
// the bytes are the next try's, or the caller's again, so it ends with its transfer.
type loan struct {
	mu   sync.Mutex
	body io.Reader
}

func (l *loan) Read(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.body == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	return l.body.Read(data)
}

func (l *loan) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.body = nil
}

func (p pacedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	t, lent := p.begin(request.Context()), &loan{body: request.Body}
	end := func() {
		t.end()
		lent.end()
	}
	request = request.WithContext(t)
	if body := request.Body; body != nil && body != http.NoBody {
		request.Body = readCloser{t.reader(lent), body.Close}
	}
	reply, err := p.next.RoundTrip(request)
	if err != nil {
		end()
		return nil, t.explain(err)
	}
	body := reply.Body
	reply.Body = readCloser{t.reader(body), func() error {
		defer end()
		return body.Close()
	}}
	return reply, nil
}
