package account

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Wanted is what the user asks of one of a market's models.
type Wanted struct {
	// Rank is the place of the typed name that it matches.
	Rank int
	// Memory is the least bytes on a card. One name may stand for several sizes.
	Memory int64
	// Arch is the model's own.
	Arch string
}

// Unknown holds the complaint about each of the user's names that an account does not have. Another may have it.
type Unknown map[string]error

// Models resolves typed GPU names, or else a size of memory, to the market's own names. With neither it returns none.
// It fails if nothing there can serve.
func (a *Account) Models(ctx context.Context, typed []string, memory int64) (wanted map[string]Wanted, unknown Unknown, err error) {
	models, err := Ask(ctx, a, a.Provider.Models)
	if err != nil {
		return nil, nil, err
	}
	var known []string
	for _, model := range models {
		known = append(known, model.Name)
	}
	wanted, unknown = map[string]Wanted{}, Unknown{}
	for rank, name := range slices.Backward(typed) {
		matches := gpu.Match(name, known)
		if len(matches) == 0 {
			unknown[name] = msg.UnknownName.With("flag", "--type", "name", name, "account", a.Name, "near", suggest.NearBy(name, known, gpu.Normalize))
		}
		for _, match := range matches {
			need := max(memory, gpu.NamedMemory(name))
			if other, twice := wanted[match]; twice {
				need = min(need, other.Memory)
			}
			wanted[match] = Wanted{rank, need, models[slices.Index(known, match)].Arch}
		}
	}
	if len(wanted) == 0 && len(typed) > 0 {
		return nil, unknown, unknown[typed[0]]
	}
	if memory > 0 {
		wanted = largeEnough(models, wanted, memory)
		if len(wanted) == 0 {
			err = msg.NoCardThatLarge.With("account", a.Name, "size", event.Bytes(memory))
		}
	}
	return wanted, unknown, err
}

// largeEnough keeps the models that may have that much memory: of those that the user named, or of all if none was named.
// A named model of unknown size is kept, because its offers may show the size.
func largeEnough(models []provider.Model, named map[string]Wanted, memory int64) map[string]Wanted {
	kept := map[string]Wanted{}
	for _, model := range models {
		want, isNamed := named[model.Name]
		_, maxMemory := gpu.Memory(model.Name, model.MemoryBytes)
		fits := (isNamed || len(named) == 0) && gpu.Enough(maxMemory, memory)
		mayFit := isNamed && maxMemory == 0 // its memory is not known
		if fits || mayFit {
			kept[model.Name] = Wanted{want.Rank, max(want.Memory, memory), model.Arch}
		}
	}
	return kept
}
