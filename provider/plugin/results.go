package plugin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
)

// This file has what a plug-in may say. Ids and logins end up in lines that people paste into a shell.
var (
	currencySyntax = regexp.MustCompile(`^[A-Z]{3}$`)
	idSyntax       = regexp.MustCompile(`^\w[\w.:@+=-]{0,199}$`)
	wordSyntax     = regexp.MustCompile(`^\w[\w.-]{0,252}$`)
	folderSyntax   = regexp.MustCompile(`^(\.?\w[\w.-]*(/\.?\w[\w.-]*)*)?$`)
)

// must returns the complaint about a field, unless it is sound.
func must(sound bool, field string, value any, be string) error {
	if sound {
		return nil
	}
	return fmt.Errorf("%s is %#v, and must be %s", field, value, be)
}

func checkID(id string) error {
	return must(idSyntax.MatchString(id), "id", id, "letters, digits and _.:@+=-")
}

func checkName(field, name string, required bool) error {
	return must(len(name) <= 300 && name == printable(name) && (name != "" || !required), field, name, "a short line of text")
}

func checkRange[N int | float64](field string, n, least, most N) error {
	return must(n >= least && n <= most, field, n, fmt.Sprintf("from %v to %v", least, most))
}

func checkEach[Row any](field string, rows []Row, check func(Row) error) error {
	if rows == nil { // a reply of another shape must not pass for an empty list
		return fmt.Errorf("%s is missing", field)
	}
	for i, row := range rows {
		if err := check(row); err != nil {
			return fmt.Errorf("%s[%d]: %w", field, i, err)
		}
	}
	return nil
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

const (
	highestPrice, mostCards = 100_000_000, 1_000_000
	day                     = 24 * 60 * 60
)

// money rounds away what a plug-in's floating point has added.
func money(amount float64, traits provider.Traits) bidding.Money {
	return bidding.Money{Amount: bidding.Decimal(math.Round(amount * float64(bidding.One))), Currency: traits.Currency}
}

// price is money, but for zero, which means not known.
func price(amount float64, traits provider.Traits) bidding.Money {
	if known := money(amount, traits); !known.IsZero() {
		return known
	}
	return bidding.Money{}
}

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

type catalogue struct {
	Models  []model  `json:"models"`
	Regions []string `json:"regions"`
	Images  []string `json:"images"`
}

type model struct {
	Name      string  `json:"name"`
	MemoryGiB float64 `json:"memory_gib"`
	Arch      string  `json:"arch"`
}

func (c *catalogue) check(provider.Traits) error {
	name := func(name string) error { return checkName("it", name, true) }
	return cmp.Or(
		checkEach("models", c.Models, func(m model) error {
			return cmp.Or(checkName("name", m.Name, true), checkRange("memory_gib", m.MemoryGiB, 0, 4096),
				must(m.Arch == "" || m.Arch == "amd64" || m.Arch == "arm64", "arch", m.Arch, "amd64 or arm64"))
		}),
		checkEach("regions", append([]string{}, c.Regions...), name),
		checkEach("images", append([]string{}, c.Images...), name),
	)
}

func (m model) model() provider.Model {
	known := provider.Model{Name: m.Name, MemoryBytes: int64(m.MemoryGiB * (1 << 30))}
	if m.Arch != "amd64" {
		known.Arch = m.Arch
	}
	return known
}

type page struct {
	Offers []offer `json:"offers"`
	Pages  int     `json:"pages"`
}

type offer struct {
	ID        string  `json:"id"`
	Host      string  `json:"host"`
	Region    string  `json:"region"`
	Model     string  `json:"model"`
	Idle      int     `json:"idle"`
	Total     int     `json:"total"`
	Price     float64 `json:"price"`
	DiskPrice float64 `json:"disk_price"`
	Image     string  `json:"image"`
}

func (p *page) check(traits provider.Traits) error {
	return cmp.Or(checkRange("pages", p.Pages, 0, 1000), checkEach("offers", p.Offers, func(o offer) error {
		return cmp.Or(
			checkName("id", o.ID, false), checkName("host", o.Host, true), checkName("region", o.Region, false),
			checkName("model", o.Model, true), checkName("image", o.Image, false),
			checkRange("idle", o.Idle, 0, mostCards), checkRange("total", o.Total, 0, mostCards),
			checkRange("price", o.Price, 0, highestPrice), checkRange("disk_price", o.DiskPrice, 0, highestPrice),
			must(o.Idle == 0 || !price(o.Price, traits).IsZero(), "price", o.Price, "above zero"), // or it would be within every limit
		)
	}))
}

type receipt struct {
	ID     string `json:"id"`
	before *listing
}

// check keeps snipe from taking one of the user's instances for its own, which it may stop and delete.
func (r *receipt) check(provider.Traits) error {
	existed := r.before != nil && slices.ContainsFunc(r.before.Instances, func(i instance) bool { return i.ID == r.ID })
	return cmp.Or(checkID(r.ID), must(!existed, "id", r.ID, "new"))
}

type listing struct {
	Instances []instance `json:"instances"`
}

type instance struct {
	ID string `json:"id"`
	// Name is required even if it is empty, because it is what traces a lost order.
	Name      *string        `json:"name"`
	Host      string         `json:"host"`
	Region    string         `json:"region"`
	State     provider.State `json:"state"`
	Status    string         `json:"status"`
	Model     string         `json:"model"`
	GPUs      int            `json:"gpus"`
	HostIdle  *int           `json:"host_idle"`
	Price     float64        `json:"price"`
	DiskPrice float64        `json:"disk_price"`
	// Volume is required where a stop keeps nothing else, and empty if there is none.
	Volume    *string   `json:"volume"`
	Login     *login    `json:"login"`
	StopsAt   time.Time `json:"stops_at"`
	StartedAt time.Time `json:"started_at"`
	StoppedAt time.Time `json:"stopped_at"`
}

type login struct {
	User     string `json:"user"`
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Password string `json:"password"`
}

func (l *listing) check(traits provider.Traits) error {
	states, seen := []provider.State{provider.Pending, provider.Running, provider.Stopping, provider.Stopped, provider.Failed}, map[string]bool{}
	return checkEach("instances", l.Instances, func(i instance) error {
		if i.Name == nil {
			return errors.New("name is missing")
		}
		twice := seen[i.ID]
		seen[i.ID] = true
		return cmp.Or(
			checkID(i.ID), must(!twice, "id", i.ID, "listed once"),
			must(slices.Contains(states, i.State), "state", i.State, fmt.Sprint("one of ", states)),
			checkName("host", i.Host, !traits.Pooled), checkRange("gpus", i.GPUs, 0, mostCards),
			checkRange("price", i.Price, 0, highestPrice), checkRange("disk_price", i.DiskPrice, 0, highestPrice),
			i.checkLogin(), i.checkVolume(traits),
		)
	})
}

func (i instance) checkVolume(traits provider.Traits) error {
	switch {
	case !traits.Ephemeral:
		return nil
	case i.Volume == nil:
		return errors.New("volume is missing")
	}
	return must(folderSyntax.MatchString(strings.TrimPrefix(*i.Volume, "/")), "volume", *i.Volume, "a plain path")
}

func (i instance) reachable() bool { return i.State == provider.Running && i.Login != nil }

func (i instance) checkLogin() error {
	if !i.reachable() {
		return nil
	}
	address, err := netip.ParseAddr(i.Login.Host)
	return cmp.Or(
		must(wordSyntax.MatchString(i.Login.User), "login.user", i.Login.User, "a user's name"),
		must(wordSyntax.MatchString(i.Login.Host) || err == nil && address.Zone() == "", "login.host", i.Login.Host, "a host's name or address"),
		checkRange("login.port", i.Login.Port, 1, math.MaxUint16),
	)
}

// claim cleans the text that is only shown: the name that a user gave one instance must not hide the whole account.
func (i instance) claim(traits provider.Traits) provider.Claim {
	claim := provider.Claim{
		ID: i.ID, Name: printable(*i.Name), Host: i.Host, Region: printable(i.Region), Model: printable(i.Model), GPUs: i.GPUs, HostIdle: -1,
		State: i.State, Status: printable(cmp.Or(i.Status, string(i.State))), Price: price(i.Price, traits), DiskPrice: price(i.DiskPrice, traits),
		StopsAt: i.StopsAt, StartedAt: i.StartedAt, StoppedAt: i.StoppedAt,
	}
	if i.HostIdle != nil {
		claim.HostIdle = max(*i.HostIdle, 0)
	}
	if traits.Ephemeral {
		claim.Volume = *i.Volume
	}
	if i.reachable() {
		claim.Login = provider.Login{User: i.Login.User, Host: i.Login.Host, Port: i.Login.Port, Password: provider.Secret(i.Login.Password)}
	}
	return claim
}

type funds struct {
	// Balance is null if it cannot be told.
	Balance json.RawMessage `json:"balance"`
	amount  *float64
}

func (f *funds) check(provider.Traits) error {
	if f.Balance == nil {
		return errors.New("balance is missing")
	} else if err := json.Unmarshal(f.Balance, &f.amount); err != nil || f.amount == nil {
		return err
	}
	return checkRange("balance", *f.amount, -1e12, 1e12)
}

// done is the result of a call that has nothing to tell.
type done struct{}

func (*done) check(provider.Traits) error { return nil }
