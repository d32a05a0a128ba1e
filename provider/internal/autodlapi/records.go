package autodlapi

import (
	"context"
	"regexp"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

const currency = "CNY"

// Container returns the traits of every AutoDL container. Its host name must match hostname.
func Container(hostname *regexp.Regexp) provider.Traits {
	return provider.Traits{Currency: currency, CondaDir: "miniconda3", Shutdown: "/usr/bin/shutdown", Hostname: hostname}
}

// MilliYuan is AutoDL's unit of money.
type MilliYuan int64

// Money converts it.
func (m MilliYuan) Money() bidding.Money {
	return bidding.Money{Amount: bidding.Decimal(m) * bidding.One / 1000, Currency: currency}
}

type wallet struct {
	Assets   *MilliYuan `json:"assets"`
	Vouchers MilliYuan  `json:"voucher_balance"`
}

func (w wallet) Flaw() string { return wire.Lacks("balance", w.Assets != nil) }

// Funds reads a wallet. It counts vouchers, which pay for GPU time like cash.
func (c Client) Funds(ctx context.Context, path string, body any) (bidding.Money, error) {
	var wallet wallet
	if err := c.Read(ctx, path, body, &wallet); err != nil {
		return bidding.Money{}, err
	}
	return (*wallet.Assets + wallet.Vouchers).Money(), nil
}

// NullTime is a time that may be unset.
type NullTime struct {
	Time  time.Time
	Valid bool
}

// Value is the zero time if it is unset.
func (t NullTime) Value() time.Time {
	if !t.Valid {
		return time.Time{}
	}
	return t.Time
}

// InstanceRef names the instance that a call is about.
type InstanceRef struct {
	ID string `json:"instance_uuid"`
}

// StateOf translates an instance's status.
func StateOf(status string) provider.State {
	switch status {
	case "running":
		return provider.Running
	case "shutting_down":
		return provider.Stopping
	case "shutdown", "created", "created_clone_success", "oss_merged":
		return provider.Stopped
	case "shutdown_by_starting_error", "shutdown_by_running_error", "create_failed":
		return provider.Failed
	}
	return provider.Pending
}
