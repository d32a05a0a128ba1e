package lambda

import (
	"context"
	"net/http"
	"net/netip"
	"path"
	"slices"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

type instance struct {
	ID      string       `json:"id"`
	Name    string       `json:"name"`
	Status  string       `json:"status"`
	Address string       `json:"ip"`
	Region  region       `json:"region"`
	Type    instanceType `json:"instance_type"`
}

type instances []instance

func (all *instances) whole() bool {
	return *all != nil && !slices.ContainsFunc(*all, func(i instance) bool { return i.ID == "" })
}

func (a *account) Claims(ctx context.Context) (claims []provider.Claim, err error) {
	pages, err := getPages[instances](ctx, a, "instances")
	if err != nil {
		return nil, err
	}
	for _, i := range slices.Concat(pages...) {
		if i.Status != "terminated" {
			claims = append(claims, provider.Claim{
				ID: i.ID, Name: i.Name, Host: path.Join(i.Type.Name, i.Region.Name), Region: i.Region.Name, State: i.state(), Status: i.Status,
				Model: i.Type.GPU, GPUs: i.Type.Specs.GPUs, HostIdle: -1, Price: i.Type.price(), Login: i.login(),
			})
		}
	}
	return claims, nil
}

// state counts an unhealthy machine as billing: it may recover.
func (i instance) state() provider.State {
	switch i.Status {
	case "active":
		return provider.Running
	case "terminating":
		return provider.Stopping
	case "preempted":
		return provider.Failed
	}
	return provider.Pending
}

// login also takes an address with a port, which only a stand-in gives: its machines cannot have port 22.
func (i instance) login() provider.Login {
	if i.Address == "" {
		return provider.Login{}
	}
	login := provider.Login{User: "ubuntu", Host: i.Address, Port: 22}
	if address, err := netip.ParseAddrPort(i.Address); err == nil {
		login.Host, login.Port = address.Addr().String(), int(address.Port())
	}
	return login
}

type termination struct {
	IDs []string `json:"instance_ids"`
}

type terminated struct {
	Instances instances `json:"terminated_instances"`
}

func (t *terminated) whole() bool { return t.Instances.whole() }

// Stop deletes the machine with its disk.
func (a *account) Stop(ctx context.Context, id string) error {
	return a.call(ctx, wire.Changes, http.MethodPost, "instance-operations/terminate", termination{[]string{id}}, &terminated{})
}
