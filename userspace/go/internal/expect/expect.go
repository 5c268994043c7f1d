// SPDX-License-Identifier: MIT

// Package expect has the assertions of this module's tests. Each ends a test that fails it.
package expect

import (
	"errors"
	"reflect"
	"regexp"
	"testing"
)

// Equal compares deeply.
func Equal[T any](t testing.TB, wanted, seen T) {
	t.Helper()
	if !reflect.DeepEqual(wanted, seen) {
		t.Fatalf("wanted %+v, saw %+v", wanted, seen)
	}
}

// Error looks for a cause in an error. With nil for a cause, there must be no error.
func Error(t testing.TB, cause, err error) {
	t.Helper()
	if !errors.Is(err, cause) {
		t.Fatalf("wanted the error %v, saw %v", cause, err)
	}
}

// Match looks for a regular expression in a text.
func Match(t testing.TB, pattern, text string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("wanted /%s/, saw %q", pattern, text)
	}
}

// Must returns the result of a call that only prepares a test.
func Must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}
