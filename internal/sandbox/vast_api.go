package sandbox

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The calls that tests stage faults on. They carry their methods, since several share a path.
const (
	VastPathPoll    = "POST /api/v0/bundles/"
	VastPathOrder   = "PUT /api/v0/asks/{id}/"
	VastPathList    = "GET /api/v1/instances/"
	VastPathBid     = "PUT /api/v0/instances/bid_price/{id}/"
	VastPathState   = "PUT /api/v0/instances/{id}/"
	VastPathDestroy = "DELETE /api/v0/instances/{id}/"
	VastPathKey     = "POST /api/v0/instances/{id}/ssh/"

	vastPathModels = "GET /api/v0/gpu_names/unique/"
)

// VastThrottle refuses the request as Vast.ai does: in plain text, and without saying for how long.
var VastThrottle = Reply(http.StatusTooManyRequests, "API requests too frequent")

// VastRefuseUnknown is [FakeMarket.RefuseUnknown] for Vast.ai.
func VastRefuseUnknown(words string) Fault {
	return replyJSON(http.StatusNotFound, vastRefusal(http.StatusNotFound, "something_new", words).body)
}

// vastRequest has the fields of every request but a search's filters, which stay in body.
type vastRequest struct {
	Image         string   `json:"image"`
	Disk          float64  `json:"disk"`
	Label         *string  `json:"label"`
	RunType       string   `json:"runtype"`
	OnStart       string   `json:"onstart"`
	Price         *float64 `json:"price"`
	CancelUnavail *bool    `json:"cancel_unavail"`
	State         string   `json:"state"`
	SSHKey        string   `json:"ssh_key"`

	id    string
	query url.Values
	body  []byte
}

type vastReply struct {
	status int
	body   object
}

func vastOK(body object) vastReply { return vastReply{http.StatusOK, body} }

func vastDone() vastReply { return vastOK(object{"success": true}) }

func vastRefusal(status int, code, msg string) vastReply {
	return vastReply{status, object{"success": false, "error": code, "msg": msg}}
}

func vastInvalid(msg string) vastReply {
	return vastRefusal(http.StatusBadRequest, "invalid_args", msg)
}

func vastNoCredit() vastReply {
	return vastRefusal(http.StatusBadRequest, "insufficient_credit", "Your account lacks credit; see the billing page.")
}

var vastRoutes = map[string]func(*Vast, vastRequest) vastReply{
	vastPathModels:                    (*Vast).serveModels,
	VastPathPoll:                      (*Vast).serveOffers,
	VastPathOrder:                     (*Vast).serveOrder,
	VastPathList:                      (*Vast).serveInstances,
	VastPathBid:                       onVastInstance("no_such_instance", (*Vast).serveBid),
	VastPathState:                     onVastInstance("no_such_instance", (*Vast).serveState),
	VastPathDestroy:                   onVastInstance("not_found", (*Vast).serveDestroy),
	VastPathKey:                       onVastInstance("no_such_instance", (*Vast).serveAttachKey),
	"GET /api/v0/instances/{id}/ssh/": onVastInstance("no_such_instance", (*Vast).serveKeys),
	"GET /api/v0/instances/{id}/":     (*Vast).serveInstance,
	"GET /api/v0/instances/":          (*Vast).serveDeadList,
	"GET /api/v0/users/current":       (*Vast).serveUser,
}

var numberInPath = regexp.MustCompile(`/\d+/`)

func (m *Vast) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.Method + " " + numberInPath.ReplaceAllLiteralString(r.URL.Path, "/{id}/")
	request := vastRequest{id: strings.Trim(numberInPath.FindString(r.URL.Path), "/"), query: r.URL.Query(), body: readBody(r)}
	key, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !bearer {
		key = ""
	}
	respond := func(w http.ResponseWriter) bool {
		if vastRoutes[path] == nil {
			http.NotFound(w, r)
			return false
		}
		reply := m.answer(path, key, request)
		restReply{reply.status, reply.body}.write(w)
		return reply.body["success"] != false
	}
	if m.fromInside(path, key) {
		respond(w)
		return
	}
	m.serve(w, path, listingOf(path == VastPathPoll || path == VastPathList, r, request.body), respond)
}

// fromInside reports whether key is an instance's, and if so records the request.
func (m *Vast) fromInside(path, key string) bool {
	if !strings.HasPrefix(key, instanceKeyPrefix) {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.selfRequests = append(m.selfRequests, Request{time.Now(), path})
	return true
}

func (m *Vast) answer(path, key string, request vastRequest) vastReply {
	if len(request.body) > 0 && json.Unmarshal(request.body, &request) != nil {
		return vastInvalid("Invalid json body")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.allows(path, key, request) {
		status := http.StatusUnauthorized
		if path == VastPathPoll {
			status = http.StatusNotFound
		}
		return vastRefusal(status, "auth_error", "Invalid user key")
	}
	if m.noSecondFactor != nil && key == Token && path != vastPathModels {
		return *m.noSecondFactor
	}
	defer m.settle()
	return vastRoutes[path](m, request)
}

func (m *Vast) allows(path, key string, request vastRequest) bool {
	if instance := m.instance(request.id); instance != nil && key == instance.key {
		return path == VastPathDestroy || path == VastPathState && request.Label == nil
	}
	return path == vastPathModels || key == Token && !m.expired
}

func (m *Vast) serveUser(vastRequest) vastReply {
	return vastOK(object{"id": 1, "credit": dollars(m.balance * 1000), "balance": 0, "api_key": Token})
}

func (m *Vast) serveOrder(request vastRequest) vastReply {
	ask, _ := strconv.Atoi(request.id)
	host, spot := m.host(ask-firstAsk), request.Price != nil // a missing price rents on demand
	cancels := !spot
	if request.CancelUnavail != nil {
		cancels = *request.CancelUnavail
	}
	switch {
	case host == nil:
		return vastRefusal(http.StatusNotFound, "invalid_args", fmt.Sprintf("error 404/3603: no_such_ask Instance type by id %d is not available.", ask))
	case request.Image == "", len(request.OnStart) > 4048, request.Disk > vastDiskGB:
		return vastInvalid("Invalid args")
	case spot && *request.Price < 0.001:
		return vastRefusal(http.StatusBadRequest, "invalid_price", "Invalid price")
	case m.balance <= 0:
		return vastNoCredit()
	case cancels && !m.rentable(host):
		return vastRefusal(http.StatusGone, "no_such_ask", fmt.Sprintf("error 410/3907: no_such_ask Instance type %d is no longer available.", ask))
	}

	order := VastInstance{
		Host: host.ID, Spot: spot, Wanted: true, Image: request.Image, DiskGB: request.Disk, runType: request.RunType, onStart: request.OnStart,
	}
	if spot {
		order.rate = millionths(*request.Price)
	}
	if request.Label != nil {
		order.Label = *request.Label
	}
	instance := m.create(order)
	m.recordBid(instance)
	m.settle()
	// A bid that is too low fails and leaves its instance waiting. Whether cancel_unavail prevents
	// that is not known, nor the reply's status and words: this is the harder case.
	started := instance.Status != "stopped"
	instance.outbid = spot && !started
	return vastOK(object{"success": started, "new_contract": json.Number(instance.ID), "instance_api_key": instance.key})
}

func millionths(dollars float64) int { return int(math.Round(dollars * 1e6)) }

func (m *Vast) recordBid(instance *VastInstance) {
	loses := instance.Spot && instance.Status == "running" && instance.rate < m.minBid(m.host(instance.Host), instance)
	m.bids = append(m.bids, VastBid{At: time.Now(), Instance: instance.ID, Price: instance.Price, GPUs: instance.GPUs, Loses: loses})
}

// onVastInstance serves a call about one instance. Both codes for one that is gone have been reported.
func onVastInstance(gone string, serve func(*Vast, *VastInstance, vastRequest) vastReply) func(*Vast, vastRequest) vastReply {
	return func(m *Vast, request vastRequest) vastReply {
		instance := m.instance(request.id)
		if instance == nil {
			return vastRefusal(http.StatusNotFound, gone, "Instance with that ID does not exist.")
		}
		return serve(m, instance, request)
	}
}

func (m *Vast) serveBid(instance *VastInstance, request vastRequest) vastReply {
	switch {
	case !instance.Spot:
		return vastInvalid("Invalid args")
	case request.Price == nil: // asks for a winning bid, whatever it costs
		instance.setRate(m.minBid(m.host(instance.Host), instance))
	case *request.Price < 0.001:
		return vastInvalid("Please set a bid price >= 0.001.")
	default:
		instance.setRate(millionths(*request.Price))
	}
	m.recordBid(instance)
	return vastDone()
}

func (m *Vast) serveState(instance *VastInstance, request vastRequest) vastReply {
	switch {
	case request.State == "stopped":
		m.stop(instance)
	case request.State == "running" && m.balance <= 0:
		return vastNoCredit()
	case request.State == "running":
		instance.start()
		m.settle()
		if instance.Status == "stopped" {
			return vastOK(object{"success": false, "msg": "Required resources are currently unavailable, state change queued."})
		}
	case request.State == "" && request.Label != nil:
		instance.Label = *request.Label
	default:
		return vastInvalid("Invalid args")
	}
	return vastDone()
}

func (m *Vast) serveDestroy(instance *VastInstance, _ vastRequest) vastReply {
	m.destroy(instance)
	return vastDone()
}

func (*Vast) serveAttachKey(instance *VastInstance, request vastRequest) vastReply {
	fields := strings.Fields(request.SSHKey)
	if len(fields) < 2 {
		return vastInvalid("Invalid args")
	}
	key := fields[0] + " " + fields[1]
	if slices.Contains(instance.sshKeys, key) {
		// What a repeat gets is not known; a refusal that says nothing is the harder case.
		return vastOK(object{"success": false})
	}
	instance.sshKeys = append(instance.sshKeys, key)
	return vastDone()
}

func (*Vast) serveKeys(instance *VastInstance, _ vastRequest) vastReply {
	keys := []object{}
	for i, key := range instance.sshKeys {
		keys = append(keys, object{"id": i + 1, "public_key": key})
	}
	encoded, _ := json.Marshal(keys) // strings and numbers always encode
	return vastOK(object{"success": true, "ssh_keys": string(encoded)})
}
