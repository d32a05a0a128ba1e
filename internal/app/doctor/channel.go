package doctor

import (
	"context"
	"net/http"
	"net/url"

	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (d *doctor) channel(ctx context.Context, name string) (drivercheck.Verdict, *msg.Message) {
	channels, err := d.Channels([]string{name})
	if err != nil {
		return failed(err)
	}
	config := channels[0].Config
	if d.send {
		config.Transport = d.Env.Transport
		if _, err := chat.SendTest(ctx, config, d.Env.Now(), d.Env.Lang); err != nil {
			return failed(msg.TestUndelivered.With("detail", err))
		}
		return drivercheck.Pass, msg.Delivered.With()
	}
	address, err := url.Parse(config.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return drivercheck.Skip, msg.ChannelUntried.With()
	}
	// Only the server is asked, not the webhook: some services take any request to that for a message.
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address.Scheme+"://"+address.Host+"/", nil)
	if err != nil {
		return failed(err)
	}
	reply, err := d.Env.Transport.RoundTrip(request)
	if err != nil {
		return failed(msg.ChatUnreached.With("detail", err))
	}
	defer reply.Body.Close()
	return drivercheck.Pass, msg.ChatReached.With()
}
