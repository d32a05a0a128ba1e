package watch

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/gpu-snipe/snipe/internal/model/event"
)

const (
	// goneAfter is how many polls in a row must miss a model for its spell to be over. Cards flicker, and a poll reads only one page.
	goneAfter = 20
	// After a burst of messages, one more is allowed every messageGap.
	messageBurst, messageGap = 3, 30 * time.Minute
)

// spells decides which of one account's cards are news.
type spells struct {
	polls int
	// told has, for each model whose spell has been told, the last poll that showed it.
	told     map[string]int
	messages *rate.Limiter
}

func newSpells() *spells {
	return &spells{told: map[string]int{}, messages: rate.NewLimiter(rate.Every(messageGap), messageBurst)}
}

// news takes in a poll, and returns the stock to tell of. What is held back is told later, if it is still there.
func (s *spells) news(stock []event.Stock, now time.Time) (news []event.Stock) {
	s.polls++
	for _, line := range stock {
		if line.Refused != "" {
			continue
		}
		if last, told := s.told[line.GPU]; told && s.polls-last <= goneAfter {
			s.told[line.GPU] = s.polls
		} else {
			news = append(news, line)
		}
	}
	if len(news) == 0 || !s.messages.AllowN(now, 1) {
		return nil
	}
	for _, line := range news {
		s.told[line.GPU] = s.polls
	}
	return news
}
