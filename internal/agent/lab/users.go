package lab

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// User is one person's part of a card.
type User struct {
	// Name is empty for processes that are hidden, as those outside this container are.
	Name      string `json:"name"`
	MemoryMiB int    `json:"memory_mib"`
	// Command is that of their largest process.
	Command string `json:"command"`
}

// readUse reads the cards with their processes, and finds out whose those are.
func (m Machine) readUse(ctx context.Context) (gpu.Reading, error) {
	reading, err := m.Read(ctx, true)
	for _, card := range reading.Cards {
		for i := range card.Processes {
			p := &card.Processes[i]
			if found, ok := proc.Find(p.PID); ok {
				p.User, p.Name = userName(found.UID), cmp.Or(p.Name, programOf(found))
			}
		}
	}
	return reading, err
}

// programOf returns a process's first argument, which is what nvidia-smi names it by.
func programOf(p proc.Process) string {
	if len(p.Args) == 0 {
		return ""
	}
	return p.Args[0]
}

// usersOf returns who has work on a card. holder has reserved it, unless that is empty.
func usersOf(card gpu.Card, holder string) []User {
	size := func(p gpu.Process) int { return *cmp.Or(p.MemoryMiB, new(0)) }
	work := slices.DeleteFunc(slices.Clone(card.Processes), func(p gpu.Process) bool { return !p.IsWork() })
	slices.SortStableFunc(work, func(a, b gpu.Process) int { return cmp.Compare(size(b), size(a)) })
	users := []User{}
	add := func(name string, mib int, command string) {
		if at := slices.IndexFunc(users, func(u User) bool { return u.Name == name }); at >= 0 {
			users[at].MemoryMiB += mib
		} else {
			users = append(users, User{name, mib, command})
		}
	}
	for _, p := range work {
		name := p.User
		if name == "" || name == "root" { // a container's processes are root's, or hidden
			name = cmp.Or(holder, name)
		}
		found, _ := proc.Find(p.PID) // for a hidden process, the driver's name is used
		add(name, size(p), cmp.Or(found.Command, p.Name))
	}
	if len(users) == 0 && card.WorkMiB() >= gpu.DefaultMaxUsedMiB {
		add(holder, 0, "")
	}
	if len(users) == 1 && users[0].MemoryMiB == 0 { // the driver gives no figure for each process
		users[0].MemoryMiB = card.WorkMiB()
	}
	slices.SortStableFunc(users, func(a, b User) int { return cmp.Compare(b.MemoryMiB, a.MemoryMiB) })
	if holder != "" {
		add(holder, 0, "")
	}
	return users
}

// occupants returns the users who have memory or a process on the card, and not just a reservation.
func (c CardView) occupants() []User {
	return slices.DeleteFunc(slices.Clone(c.Users), func(u User) bool { return u.MemoryMiB == 0 && u.Command == "" })
}

// UsersOwn returns the CUDA_VISIBLE_DEVICES that the user set, or nil if they set none.
// If snipe handed the present value to a parent of this process, those cards stay reserved while this process waits.
// It then returns the value that the parent had before.
func (m Machine) UsersOwn(visible *string) *string {
	if visible == nil {
		return nil
	}
	tickets, _ := m.tickets() // a queue that cannot be read has handed nothing out
	tickets = slices.DeleteFunc(tickets, func(t stored) bool { return !t.alive || len(t.Cards) == 0 || t.Devices != *visible })
	for p, found := proc.Find(os.Getppid()); found && len(tickets) > 0; p, found = proc.Find(p.Parent) {
		for _, t := range tickets {
			if t.PID == p.PID || t.Keeper != nil && t.Keeper.PID == p.PID {
				return t.Want.Visible
			}
		}
	}
	return visible
}
