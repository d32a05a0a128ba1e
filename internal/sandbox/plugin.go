package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// Plugin is a market that answers a plug-in's calls as they are, each in a POST, so that faults can be staged on a virtual clock.
// It is not among [FakeMarkets], because no executable speaks for it.
type Plugin struct {
	Name string
	// Bare has no ability, picks the host, takes the key with the order, and deletes what it stops.
	Bare bool
}

// Plugins are the two ends of what a plug-in can declare.
var Plugins = []Plugin{{Name: "plugin-full"}, {Name: "plugin-bare", Bare: true}}

// Description is its reply to describe.
func (p Plugin) Description() string {
	if p.Bare {
		return `{"result": {"protocol": 1, "currency": "CNY", "pooled": true, "stop_erases": true, "key_at_order": true, "order_gap_seconds": 5}}`
	}
	return `{"result": {"protocol": 1, "currency": "CNY", "abilities": ["start", "release", "stop_at", "balance", "install_key"]}}`
}

// FakeMarket returns it as one.
func (p Plugin) FakeMarket() FakeMarket {
	fake := FakeMarket{
		Provider: p.Name, Type: "4090", DearType: "5090", Serve: p.serve,
		Throttle: Reply(http.StatusOK, `{"error": {"kind": "throttled", "retry_after": 90}}`),
		RefuseUnknown: func(words string) Fault {
			return replyJSON(http.StatusOK, object{"error": object{"kind": "unknown", "code": "E42", "message": words}})
		},
		Hosts: []Host{
			{ID: "h1", Region: "north", Model: "RTX 4090", Total: 8, Idle: 4, Price: 1880},
			{ID: "h2", Region: "south", Model: "RTX 4090", Total: 8, Idle: 4, Price: 1900},
			{ID: "h3", Region: "north", Model: "RTX 5090", Total: 8, Idle: 4, Price: 3100},
		},
	}
	if !p.Bare {
		fake.ShutdownCommand = ShutdownCommand
	}
	return fake
}

type pluginMarket struct {
	Plugin
	*Fleet
	keys map[string]string // by instance
}

type pluginRequest struct {
	Protocol    int
	Call, Token string
	Params      pluginParams
}

type pluginParams struct {
	ID, Name  string
	PublicKey string `json:"public_key"`
	At        time.Time
	Want      struct{ GPUs int }
	Offer     struct{ ID string }
}

func (p Plugin) serve(fleet *Fleet) http.Handler {
	m := &pluginMarket{p, fleet, map[string]string{}}
	fleet.diskLasts, fleet.options.ForgetNames = 0, fleet.options.ForgetNames && !p.Bare
	fleet.fit = func(instance *Instance, spec *MachineSpec) {
		spec.Authorized = func(key string) bool {
			m.mu.Lock()
			defer m.mu.Unlock()
			return sameKey(m.keys[instance.ID], key)
		}
	}
	return m
}

func (m *pluginMarket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := readBody(r)
	var request pluginRequest
	if json.Unmarshal(body, &request) != nil || request.Protocol != 1 {
		http.Error(w, "not a request", http.StatusBadRequest)
		return
	}
	path := cmp.Or(map[string]string{"look": PathPoll, "order": PathOrder, "list": PathList, "start": PathPowerOn, "stop": PathPowerOff}[request.Call], request.Call)
	m.Fleet.serve(w, path, listingOf(path == PathPoll || path == PathList, r, body), func(w http.ResponseWriter) bool {
		result, kind := m.answer(request)
		reply := object{"result": result}
		if kind != "" {
			reply = object{"error": object{"kind": kind, "message": "no, " + request.Token}}
		}
		_ = json.NewEncoder(w).Encode(reply) // the client may be gone
		return kind == ""
	})
}

// answer returns a result, or a kind of error.
func (m *pluginMarket) answer(request pluginRequest) (object, string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.expired || request.Token != Token {
		return nil, "credentials"
	}
	switch request.Call {
	case "models":
		return object{"models": []object{{"name": "RTX 4090", "memory_gib": 24}, {"name": "RTX 5090", "memory_gib": 32}}, "regions": []string{"north", "south"}}, ""
	case "look":
		return object{"offers": m.offers()}, ""
	case "order":
		return m.order(request.Params)
	case "list":
		return object{"instances": m.list()}, ""
	case "balance":
		return object{"balance": float64(m.balance) / 1000}, ""
	}
	instance := m.instance(request.Params.ID)
	if instance == nil || !instance.listed() {
		return nil, "not_found"
	}
	return object{}, m.change(instance, request)
}

// offers filters nothing.
func (m *pluginMarket) offers() (offers []object) {
	m.polls++
	for _, host := range m.hosts {
		offer := object{"id": host.ID, "host": host.ID, "region": host.Region, "model": host.Model, "idle": m.idle(host), "price": float64(host.Price) / 1000}
		if m.Bare {
			offer["host"] = fmt.Sprint(host.Model, " in ", host.Region)
		}
		if host.Unreadable {
			offer["idle"] = -1
		}
		offers = append(offers, offer)
	}
	return offers
}

func (m *pluginMarket) order(params pluginParams) (object, string) {
	switch host := m.host(params.Offer.ID); {
	case host == nil, m.Bare && params.PublicKey == "":
		return nil, "refused"
	case m.balance <= 0:
		return nil, "no_funds"
	case m.idle(host) < params.Want.GPUs:
		return nil, "no_capacity"
	default:
		id := m.create(host, params.Name, "", params.Want.GPUs).ID
		m.keys[id] = params.PublicKey
		return object{"id": id}, ""
	}
}

func (m *pluginMarket) list() []object {
	m.polls++
	states := map[string]string{"running": "running", "shutting_down": "stopping", "shutdown": "stopped", "shutdown_by_starting_error": "failed", statusFailed: "failed"}
	rows := []object{}
	for _, instance := range m.instances {
		if host := m.host(instance.Host); instance.listed() {
			rows = append(rows, object{
				"id": instance.ID, "name": instance.Name, "host": host.ID, "state": cmp.Or(states[instance.Status], "pending"),
				"model": host.Model, "gpus": instance.GPUs, "price": float64(host.Price) / 1000, "stops_at": instance.StopsAt,
				"login": object{"user": "root", "host": "127.0.0.1", "port": instance.login.Port},
			})
		}
	}
	return rows
}

func (m *pluginMarket) change(instance *Instance, request pluginRequest) (kind string) {
	switch call := request.Call; {
	case m.Bare && call == "stop" && !instance.off():
		m.terminate(instance)
	case m.Bare:
		return "refused"
	case call == "stop" && instance.Status == "running":
		m.shutDown(instance)
	case call == "start" && instance.off() && m.idle(m.host(instance.Host)) < instance.GPUs:
		return "no_capacity"
	case call == "start" && instance.off():
		m.boot(instance, false, "starting")
	case call == "release" && instance.off():
		m.release(instance)
	case call == "stop_at":
		m.stopAt(instance, request.Params.At)
	case call == "install_key":
		m.keys[instance.ID] = request.Params.PublicKey
	default:
		return "refused"
	}
	return ""
}
