package ctl

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

const reconnectPause = time.Second

type transition struct {
	Time                    time.Time
	From, To, Reason, Error string
}

func watchCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "watch",
		Short:             "List a running service's breakers, then print each transition until interrupted",
		Args:              withUsage(cobra.NoArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	c := newClient(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole list as a line of JSON every two seconds")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, w := cmd.Context(), watcher{out: cmd.OutOrStdout(), log: cmd.ErrOrStderr(), asJSON: asJSON}
		for {
			err := w.follow(ctx, c)
			switch {
			case ctx.Err() != nil:
				return nil
			case w.seen == nil || w.broken: // It never worked, or there is nowhere to write.
				return err
			case !w.lost:
				w.lost = true
				fmt.Fprintf(w.log, "Lost the service, and trying again: %v\n", err)
			}
			select {
			case <-time.After(reconnectPause):
			case <-ctx.Done():
			}
		}
	}
	return cmd
}

type watcher struct {
	out, log     io.Writer
	asJSON       bool
	seen         map[string]breaker
	lost, broken bool
}

// follow reads the stream until it fails.
func (w *watcher) follow(ctx context.Context, c *client) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(requestTimeout, func() { cancel(errors.New("the service is silent")) })
	defer silence.Stop()
	stream, err := c.send(ctx, http.MethodGet, "stream", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxAnswer)
	for lines.Scan() {
		frame, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !isData {
			continue
		}
		var breakers []breaker
		if err := json.Unmarshal(frame, &breakers); err != nil {
			return cmp.Or(lines.Err(), err)
		}
		silence.Stop() // A pager may hold up the printing.
		if err := w.print(frame, breakers); err != nil {
			w.broken = true
			return err
		}
		silence.Reset(requestTimeout)
	}
	return cmp.Or(lines.Err(), errors.New("the stream ended"))
}

func (w *watcher) print(frame []byte, breakers []breaker) (err error) {
	if w.lost {
		fmt.Fprintln(w.log, "The service is back.")
	}
	switch {
	case w.asJSON:
		_, err = fmt.Fprintf(w.out, "%s\n", frame)
	case w.seen == nil || w.lost:
		noteInstance(w.log, breakers)
		err = printBreakers(w.out, breakers)
	default:
		err = w.printChanges(breakers)
	}
	w.seen, w.lost = make(map[string]breaker, len(breakers)), false
	for _, b := range breakers {
		w.seen[b.ID] = b
	}
	return err
}

func (w *watcher) printChanges(breakers []breaker) error {
	type change struct {
		time     time.Time
		id, text string
	}
	var changes []change
	for _, b := range breakers {
		before, known := w.seen[b.ID]
		if !known && len(b.Transitions) == 0 {
			changes = append(changes, change{b.Timestamp, b.ID, "first used; " + b.State})
		}
		news := b.Transitions
		if n := len(before.Transitions); n > 0 {
			last := slices.Index(news, before.Transitions[n-1])
			if news = news[last+1:]; last < 0 && len(news) > 0 {
				changes = append(changes, change{news[0].Time, b.ID, "moves quickly, so some transitions may be missing"})
			}
		}
		for _, t := range news {
			text := t.From + " -> " + t.To + ": " + t.Reason
			if t.From == t.To {
				text = "stays " + t.To + ": " + t.Reason
			}
			if t.Error != "" {
				text += ": " + t.Error
			}
			changes = append(changes, change{t.Time, b.ID, text})
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return a.time.Compare(b.time) })
	for _, c := range changes {
		if _, err := fmt.Fprintf(w.out, "%s  %s  %s\n", c.time.Local().Format(time.TimeOnly), cell(c.id), cell(c.text)); err != nil {
			return err
		}
	}
	return nil
}
