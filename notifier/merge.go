package notifier

import (
	"cmp"
	"strings"
)

// Merge makes one message of the first few, as many as can each keep a readable share of what the channel shows,
// and returns how many those are. Short ones stay whole. A message that merges several has no Event.
func (c *Channel) Merge(messages []Message) (merged Message, count int) {
	const separator, readable = "\n\n", 400
	const spare = 100 // for text that grows when it is disarmed
	room := cmp.Or(c.service.shows, maxTextBytes-spare) - len(c.target.Keyword)
	fits := func(count, share int) bool {
		size := 0
		for _, m := range messages[:count] {
			size += min(len(m.Text), share) + len(separator)
		}
		return size <= room
	}
	for count < len(messages) && (count == 0 || fits(count+1, readable)) {
		count++
	}
	if count == 1 {
		return messages[0], 1
	}
	share := readable
	for share < room && fits(count, share+1) {
		share++
	}
	var texts []string
	for _, m := range messages[:count] {
		texts = append(texts, shorten(m.Text, share))
		if merged.Priority != High {
			merged.Priority = m.Priority
		}
		merged.ID = m.ID + "-merged"
	}
	merged.Text = strings.Join(texts, separator)
	return merged, count
}
