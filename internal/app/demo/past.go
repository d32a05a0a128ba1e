package demo

import (
	"fmt"
	"math"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

const day = 24 * time.Hour

// models are some of the sandbox's, with how hard they are to get, from 0 to 1.
var models = []struct {
	name     string
	price    bidding.Decimal
	scarcity float64
}{{"RTX 4090", 1_880_000, 0.1}, {"RTX 3090", 1_320_000, 0}, {"A100-PCIE-40GB", 3_280_000, 0.25}}

func yuan(amount bidding.Decimal) bidding.Money {
	return bidding.Money{Amount: amount, Currency: "CNY"}
}

// Past is a made-up month on one account.
type Past struct {
	Account string
	Until   time.Time
	Random  func() float64
}

// Record writes it to a ledger.
func (p Past) Record(book *ledger.Ledger) error {
	for daysAgo := 29; daysAgo > 0; daysAgo-- {
		if p.Random() < 0.3 {
			continue
		}
		run, events := p.run(daysAgo)
		if err := book.Save(run, events...); err != nil {
			return err
		}
	}
	return book.History().RecordPolls(p.polls())
}

func (p Past) run(daysAgo int) (*model.State, []event.Event) {
	card, gpus := models[daysAgo%len(models)], 1+int(2*p.Random())
	began := p.Until.Add(-time.Duration(daysAgo) * day)
	ended := began.Add(time.Duration((1 + 5*p.Random()) * float64(time.Hour)))
	result := &event.Finished{Ending: event.Exited, Seconds: event.SecondsOf(ended.Sub(began))}
	run := &model.State{
		Run: model.Run{
			ID: fmt.Sprintf("past%02d", daysAgo), Name: fmt.Sprint("sweep-", 30-daysAgo), Created: began, Closed: ended, Outcome: &model.Outcome{},
		},
		Pool: model.Pool{State: model.PoolClosed},
	}
	attempt := run.Assign(&model.Lease{
		Number: 1, State: model.Closed, Account: p.Account, Began: began, Ended: ended, Rental: model.Rental{GPU: card.name, GPUs: gpus, Price: yuan(card.price)},
	})
	attempt.State, attempt.Result = model.Done, result
	return run, []event.Event{{Time: ended, Run: run.ID, Body: result}}
}

// polls are of a market that is emptiest in the afternoon, and easier at night and at weekends.
func (p Past) polls() (polls []ledger.Poll) {
	for at := p.Until.Add(-28 * day); at.Before(p.Until); at = at.Add(2 * ledger.SlotLength) {
		ease := 0.5 + 0.45*math.Cos(float64(at.Hour()-4)*2*math.Pi/24)
		if weekday := at.Weekday(); weekday == time.Saturday || weekday == time.Sunday {
			ease += 0.2
		}
		poll := ledger.Poll{Account: p.Account, At: at}
		for _, card := range models {
			markup := bidding.Decimal(float64(card.price) * 0.2 * max(1-ease, 0) * (0.5 + p.Random()))
			stock := ledger.Stock{GPU: card.name, Price: yuan(card.price + markup)}
			if spare := ease - card.scarcity - p.Random(); spare > 0 {
				stock.Idle = 1 + int(12*spare)
			}
			poll.Stock = append(poll.Stock, stock)
		}
		polls = append(polls, poll)
	}
	return polls
}
