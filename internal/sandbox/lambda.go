package sandbox

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The paths of Lambda that tests stage faults on.
const (
	LambdaPathPoll      = "/api/v1/instance-types"
	LambdaPathOrder     = "/api/v1/instance-operations/launch"
	LambdaPathList      = "/api/v1/instances"
	LambdaPathTerminate = "/api/v1/instance-operations/terminate"
	LambdaPathKeys      = "/api/v1/ssh-keys"
)

var lambdaFake = FakeMarket{
	Provider: "lambda", Serve: serveLambda, Type: "A10", DearType: "A100", Throttle: Throttle,
	RefuseUnknown: func(words string) Fault {
		return replyJSON(http.StatusBadRequest, object{"error": object{"code": "global/something-new", "message": words}})
	},
	Hosts: []Host{
		{ID: "la1", Region: "us-west-1", Model: "A10 (24 GB PCIe)", MemoryGiB: 24, Total: 8, Idle: 4, Price: 1900},
		{ID: "la2", Region: "us-east-1", Model: "A10 (24 GB PCIe)", MemoryGiB: 24, Total: 8, Idle: 4, Price: 1900},
		{ID: "la3", Region: "us-east-1", Model: "A100 (40 GB SXM4)", MemoryGiB: 40, Total: 8, Idle: 4, Price: 3100},
	},
}

// lambdaSizes are the numbers of cards that a machine can have.
var lambdaSizes = []int{1, 2, 8}

// lambda speaks Lambda's API. An instance that the fleet powers off is preempted, and stays listed until it is terminated.
// One whose host is offline is unhealthy.
type lambda struct {
	*Fleet
	keys []lambdaKey
	// keyOf has the public key of each instance, and terminated those that were told to go.
	keyOf      map[string]string
	terminated map[string]bool
	launchedAt time.Time
}

type lambdaKey struct {
	Name      string `json:"name"`
	PublicKey string `json:"public_key"`
}

func serveLambda(fleet *Fleet) http.Handler {
	m := &lambda{Fleet: fleet, keyOf: map[string]string{}, terminated: map[string]bool{}}
	m.diskLasts = 0
	m.keys = []lambdaKey{{"laptop", "ssh-ed25519 AAAAowner me@laptop"}}
	m.name = func(serial int) string { return fmt.Sprintf("00aa11bb%024x", serial) }
	m.fit = func(instance *Instance, spec *MachineSpec) {
		key := m.keyOf[instance.ID]
		spec.User, spec.Authorized = "ubuntu", func(publicKey string) bool { return sameKey(key, publicKey) }
	}
	return m
}

func lambdaData(data any) restReply { return restReply{http.StatusOK, object{"data": data}} }

func lambdaError(status int, code string) restReply {
	return restReply{status, object{"error": object{"code": code, "message": http.StatusText(status)}}}
}

var (
	lambdaInvalid = lambdaError(http.StatusBadRequest, "global/invalid-parameters")
	lambdaMissing = lambdaError(http.StatusNotFound, "global/object-does-not-exist")
)

func (m *lambda) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := readBody(r)
	listing := listingOf(r.Method == http.MethodGet && r.URL.Path != LambdaPathKeys, r, body)
	m.serve(w, r.URL.Path, listing, func(w http.ResponseWriter) bool { return m.answer(r, body).write(w) })
}

func (m *lambda) answer(r *http.Request, body []byte) restReply {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.expired || r.Header.Get("Authorization") != "Bearer "+Token {
		return lambdaError(http.StatusUnauthorized, "global/invalid-api-key")
	}
	switch r.Method + " " + r.URL.Path {
	case "GET " + LambdaPathPoll:
		return m.stock()
	case "GET " + LambdaPathList:
		return m.list(r.URL.Query().Get("page_token"))
	case "GET " + LambdaPathKeys:
		return lambdaData(slices.Clone(m.keys))
	case "POST " + LambdaPathKeys:
		return m.addKey(body)
	case "POST " + LambdaPathOrder:
		return m.launch(body)
	case "POST " + LambdaPathTerminate:
		return m.end(body)
	}
	return lambdaMissing
}

func lambdaTypeName(host *Host, gpus int) string {
	model, _, _ := strings.Cut(strings.ToLower(host.Model), " ")
	return fmt.Sprintf("gpu_%dx_%s", gpus, model)
}

func lambdaType(host *Host, gpus int) object {
	return object{
		"name": lambdaTypeName(host, gpus), "description": fmt.Sprintf("%dx %s", gpus, host.Model), "gpu_description": host.Model,
		"price_cents_per_hour": host.Price * gpus / 10, "specs": object{"gpus": gpus, "storage_gib": 512 * gpus},
	}
}

// stock does not know of a host that is Full.
func (m *lambda) stock() restReply {
	m.polls++
	types := object{"cpu_4x_general": object{
		"instance_type":                   object{"name": "cpu_4x_general", "gpu_description": "N/A", "price_cents_per_hour": 20, "specs": object{"gpus": 0}},
		"regions_with_capacity_available": []object{{"name": "us-west-1"}},
	}}
	for _, host := range m.hosts {
		if host.Unreadable {
			types["gpu_0x_"+host.ID] = object{"instance_type": "?"}
		}
		for _, gpus := range lambdaSizes {
			regions := []object{}
			for _, other := range m.hosts {
				if other.Model == host.Model && m.idle(other) >= gpus {
					regions = append(regions, object{"name": other.Region})
				}
			}
			types[lambdaTypeName(host, gpus)] = object{"instance_type": lambdaType(host, gpus), "regions_with_capacity_available": regions}
		}
	}
	return lambdaData(types)
}

func (m *lambda) key(name string) int {
	return slices.IndexFunc(m.keys, func(k lambdaKey) bool { return k.Name == name })
}

func (m *lambda) addKey(body []byte) restReply {
	var key lambdaKey
	if decodeExactly(body, &key) != nil || key.Name == "" || key.PublicKey == "" || m.key(key.Name) >= 0 {
		return lambdaInvalid
	}
	m.keys = append(m.keys, key)
	return lambdaData(key)
}

func (m *lambda) launch(body []byte) restReply {
	if time.Since(m.launchedAt) < 12*time.Second {
		return lambdaError(http.StatusTooManyRequests, "global/rate-limited")
	}
	m.launchedAt = time.Now()
	var order struct {
		Region string                      `json:"region_name"`
		Type   string                      `json:"instance_type_name"`
		Keys   []string                    `json:"ssh_key_names"`
		Name   string                      `json:"name"`
		Image  struct{ ID, Family string } `json:"image"`
	}
	switch err := decodeExactly(body, &order); {
	case err != nil, len(order.Keys) != 1, len(order.Name) > 64, order.Region == "":
		return lambdaInvalid
	case m.key(order.Keys[0]) < 0:
		return lambdaMissing
	case m.balance <= 0:
		return lambdaError(http.StatusForbidden, "global/account-inactive")
	}
	for _, host := range m.hosts {
		for _, gpus := range lambdaSizes {
			if lambdaTypeName(host, gpus) == order.Type && host.Region == order.Region && m.idle(host) >= gpus && !host.Full {
				instance := m.create(host, order.Name, order.Image.ID+order.Image.Family, gpus)
				instance.Name, m.keyOf[instance.ID] = order.Name, m.keys[m.key(order.Keys[0])].PublicKey
				return lambdaData(object{"instance_ids": []string{instance.ID}})
			}
		}
	}
	return lambdaError(http.StatusBadRequest, "instance-operations/launch/insufficient-capacity")
}

func (m *lambda) end(body []byte) restReply {
	var request struct {
		IDs []string `json:"instance_ids"`
	}
	if decodeExactly(body, &request) != nil || len(request.IDs) != 1 {
		return lambdaInvalid
	}
	instance := m.instance(request.IDs[0])
	if instance == nil || !instance.listed() {
		return lambdaMissing
	}
	if !m.terminated[instance.ID] {
		m.terminated[instance.ID] = true
		m.terminate(instance)
	}
	return lambdaData(object{"terminated_instances": []object{m.row(instance, "terminating")}})
}

// list goes on showing what has been terminated. With a PageSize it comes in pages unasked, which is the harder reading.
func (m *lambda) list(token string) restReply {
	const prefix = "+/&" // it must be escaped
	rows := []object{}
	for _, instance := range m.instances {
		if instance.listed() {
			rows = append(rows, m.row(instance, m.status(instance)))
		}
	}
	for _, instance := range m.released {
		rows = append(rows, m.row(&instance, "terminated"))
	}
	from := min(number(strings.TrimPrefix(token, prefix)), len(rows))
	if to := from + m.options.PageSize; to > from && to < len(rows) {
		return restReply{http.StatusOK, object{"data": rows[from:to], "page_token": fmt.Sprint(prefix, to)}}
	}
	return lambdaData(rows[from:])
}

func (m *lambda) status(instance *Instance) string {
	switch {
	case m.terminated[instance.ID]:
		return "terminating"
	case instance.Status == "shutdown_by_starting_error", instance.Status == "running" && m.host(instance.Host).Offline:
		return "unhealthy"
	case instance.Status == "running":
		return "active"
	case instance.Billing():
		return "booting"
	}
	return "preempted"
}

func (m *lambda) row(instance *Instance, status string) object {
	host := m.host(instance.Host)
	row := object{
		"id": instance.ID, "name": instance.Name, "status": status, "region": object{"name": host.Region},
		"instance_type": lambdaType(host, instance.GPUs), "jupyter_token": rand.Text(),
	}
	if instance.login.Port != 0 { // the real one has no port
		row["ip"] = fmt.Sprint("127.0.0.1:", instance.login.Port)
	}
	return row
}
