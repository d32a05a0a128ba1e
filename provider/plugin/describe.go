package plugin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/provider"
)

// description has no shutdown command, boot script or shared folder. On a plug-in's word alone,
// snipe neither shuts down whatever machine a login leads to, nor deletes one in the belief that its files are elsewhere.
type description struct {
	Protocol  int      `json:"protocol"`
	Currency  string   `json:"currency"`
	Abilities []string `json:"abilities"`

	Pooled     bool   `json:"pooled"`
	StopErases bool   `json:"stop_erases"`
	Ephemeral  bool   `json:"ephemeral"`
	KeyAtOrder bool   `json:"key_at_order"`
	DataDir    string `json:"data_dir"`
	CondaDir   string `json:"conda_dir"`
	BootTime   int    `json:"boot_seconds"`
	OrderGap   int    `json:"order_gap_seconds"`
	TimerLead  int    `json:"timer_lead_seconds"`
	DiskLasts  int    `json:"disk_lasts_seconds"`
}

// UnmarshalJSON is strict: a misspelt stop_erases would cost someone their results.
func (d *description) UnmarshalJSON(data []byte) error {
	type fields description
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode((*fields)(d))
	if d.Protocol > version {
		return fmt.Errorf("protocol %d needs a newer snipe", d.Protocol)
	}
	return err
}

func (d *description) check(provider.Traits) error {
	abilities := []call{callStart, callRelease, callStopAt, callBalance, callInstallKey}
	return cmp.Or(
		must(d.Protocol == version, "protocol", d.Protocol, fmt.Sprint(version)),
		must(currencySyntax.MatchString(d.Currency), "currency", d.Currency, "a code such as USD"),
		checkEach("abilities", append([]string{}, d.Abilities...), func(name string) error {
			return must(slices.Contains(abilities, call(name)), "it", name, fmt.Sprint("one of ", abilities))
		}),
		must(!d.StopErases || !slices.Contains(d.Abilities, string(callStart)), "stop_erases", true, "false where an instance can start again"),
		must(!d.Ephemeral || !d.StopErases && d.DataDir != "", "ephemeral", true, "false unless a stop keeps data_dir"),
		must(folderSyntax.MatchString(d.DataDir), "data_dir", d.DataDir, "a plain path within the home folder"),
		must(folderSyntax.MatchString(d.CondaDir), "conda_dir", d.CondaDir, "a plain path within the home folder"),
		checkRange("boot_seconds", d.BootTime, 0, 2*60*60),
		checkRange("order_gap_seconds", d.OrderGap, 0, 60*60),
		checkRange("timer_lead_seconds", d.TimerLead, 0, 15*60),
		checkRange("disk_lasts_seconds", d.DiskLasts, 0, 3650*day),
	)
}

func (d *description) traits() provider.Traits {
	seconds := func(n int) time.Duration { return time.Duration(n) * time.Second }
	return provider.Traits{
		Currency: d.Currency, Pooled: d.Pooled, StopErases: d.StopErases, Ephemeral: d.Ephemeral, KeyAtOrder: d.KeyAtOrder, DataDir: d.DataDir, CondaDir: d.CondaDir,
		BootTime: seconds(d.BootTime), OrderGap: seconds(d.OrderGap), TimerLead: seconds(d.TimerLead), DiskLasts: seconds(d.DiskLasts),
	}
}
