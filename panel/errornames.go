package panel

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// errorNames gives meaning to the names in lists of errors, such as ignored-errors.
type errorNames struct {
	registered map[string]func(error) bool
	builtIn    map[string]error
}

func newErrorNames(registered map[string]func(error) bool) errorNames {
	builtIn := map[string]error{
		"sql.ErrNoRows": sql.ErrNoRows, "sql.ErrTxDone": sql.ErrTxDone, "sql.ErrConnDone": sql.ErrConnDone,
		"fs.ErrNotExist": fs.ErrNotExist, "fs.ErrExist": fs.ErrExist, "fs.ErrPermission": fs.ErrPermission,
		"fs.ErrInvalid": fs.ErrInvalid, "fs.ErrClosed": fs.ErrClosed,
		"os.ErrNotExist": os.ErrNotExist, "os.ErrExist": os.ErrExist, "os.ErrPermission": os.ErrPermission,
		"os.ErrDeadlineExceeded": os.ErrDeadlineExceeded, "net.ErrClosed": net.ErrClosed,
		"io.EOF": io.EOF, "io.ErrUnexpectedEOF": io.ErrUnexpectedEOF,
		"context.Canceled": context.Canceled, "context.DeadlineExceeded": context.DeadlineExceeded,
		"errors.ErrUnsupported": errors.ErrUnsupported,
		"panel.ErrOpen":         ErrOpen, "panel.ErrTimeout": ErrTimeout, "panel.ErrBulkheadFull": ErrBulkheadFull, "panel.ErrRateLimited": ErrRateLimited,
	}
	for status := 100; status < 600; status++ {
		builtIn["http."+strconv.Itoa(status)] = HTTPStatus(status)
	}
	for class, status := range map[string]HTTPStatus{
		"transport.BadRequest": http.StatusBadRequest, "transport.Unauthorized": http.StatusUnauthorized,
		"transport.Forbidden": http.StatusForbidden, "transport.NotFound": http.StatusNotFound,
		"transport.PolicyViolation": http.StatusNotFound, "transport.NotAcceptable": http.StatusNotAcceptable,
		"transport.PayloadTooLarge":          http.StatusRequestEntityTooLarge,
		"transport.UnsupportedMediaType":     http.StatusUnsupportedMediaType,
		"transport.DeserializationException": http.StatusBadRequest, "deser.DeserializationException": http.StatusBadRequest,
		"transport.SerializationException": http.StatusInternalServerError, "deser.SerializationException": http.StatusInternalServerError,
		"transport.TooManyRequests": http.StatusTooManyRequests,
	} {
		builtIn["com.lightbend.lagom.javadsl.api."+class] = status
		builtIn["com.lightbend.lagom.scaladsl.api."+class] = status
	}
	return errorNames{registered, builtIn}
}

// find returns the test for a name, or nil.
func (n errorNames) find(name string) func(error) bool {
	if match := n.registered[name]; match != nil {
		return match
	}
	short := n.registered[name[strings.LastIndexAny(name, ".$")+1:]]
	target, ok := n.builtIn[name]
	switch {
	case !ok && short == nil:
		return javaError(name)
	case !ok:
		return short
	case short == nil:
		return is(target)
	}
	return anyOf(short, is(target))
}

func is(target error) func(error) bool {
	return func(err error) bool { return errors.Is(err, target) }
}

// errorTests returns a registry.Rules.SetErrorTests for names that check has passed.
func (p *Panel) errorTests() func(string, *gate.Policy) {
	// Thousands of breakers can inherit one long list, so they share it and its tests.
	type list struct {
		names []string
		tests []func(error) bool
	}
	known := map[string]*list{}
	share := func(names *[]string) *list {
		key := strings.Join(*names, "\x00")
		l, ok := known[key]
		if !ok {
			l = &list{names: *names}
			for _, name := range l.names {
				l.tests = append(l.tests, p.names.find(name))
			}
			known[key] = l
		}
		if len(l.names) > 0 && &l.names[0] != &(*names)[0] { // Settings that are shared already are being read.
			*names = l.names
		}
		return l
	}
	classifiers := map[[3]*list]func(error) outcome.Outcome{}
	return func(id string, s *gate.Policy) {
		s.Retries = retryTest(share(&s.RetriedErrors).tests, share(&s.UnretriedErrors).tests)
		lists := [3]*list{share(&s.ExceptionWhitelist), share(&s.IgnoredErrors), share(&s.CountedErrors)}
		if s.Classify = classifiers[lists]; s.Classify == nil {
			s.Classify = classifier(id, lists[0].tests, lists[1].tests, lists[2].tests, p.options.classifier)
		}
		if p.options.classifier == nil { // The user's own is told the id, so it cannot be shared.
			classifiers[lists] = s.Classify
		}
	}
}

func retryTest(retried, unretried []func(error) bool) func(error, bool) bool {
	if retried == nil && unretried == nil {
		return nil
	}
	isRetried, isUnretried := anyOf(retried...), anyOf(unretried...)
	return func(err error, failure bool) bool {
		return !isUnretried(err) && (isRetried(err) || retried == nil && failure)
	}
}

func classifier(id string, whitelist, ignored, counted []func(error) bool, users func(string, error) Outcome) func(error) outcome.Outcome {
	if whitelist == nil && ignored == nil && counted == nil && users == nil {
		return nil
	}
	return func(err error) outcome.Outcome {
		matches := func(test func(error) bool) bool { return test(err) }
		switch {
		case slices.ContainsFunc(whitelist, matches):
			return outcome.Success
		case slices.ContainsFunc(ignored, matches):
			return outcome.Ignored
		case slices.ContainsFunc(counted, matches):
			return outcome.Failure
		case users != nil:
			if o := users(id, err); o == Success || o == Failure || o == Ignored {
				return outcome.Outcome(o)
			}
		}
		return outcome.None
	}
}

// check refuses names that match nothing: their errors would count as failures unnoticed.
func (n errorNames) check(cfg *conf.Config) error {
	const mostHints = 20 // Each costs a search of all names.
	var problems []error
	for _, used := range cfg.ErrorNames() {
		if n.find(used.Name) != nil {
			continue
		}
		hint := ""
		if len(problems) < mostHints {
			hint = n.hint(used.Name)
		}
		problems = append(problems, fmt.Errorf("%s: %s: unknown error name %q; %sregister it with panel.WithError or panel.WithErrorType",
			used.Source, used.Key, used.Name, hint))
	}
	return errors.Join(problems...)
}

func (n errorNames) hint(name string) string {
	const longest = 200
	if len(name) > longest {
		return ""
	}
	short := name[strings.LastIndexAny(name, ".$")+1:]
	nearest, least := "", 4
	for _, known := range slices.Concat(slices.Sorted(maps.Keys(n.registered)), slices.Sorted(maps.Keys(n.builtIn))) {
		if d := min(levenshtein.ComputeDistance(name, known), levenshtein.ComputeDistance(short, known)); d < least {
			nearest, least = known, d
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("did you mean %q? If not, ", nearest)
}
