// SPDX-License-Identifier: MIT

package leaky

import (
	"fmt"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func inSnakeCase(name string) string {
	return strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(name, "_$0"))
}

// The C compiler is made to assert what abi.go says.
func TestTheStructsAndNumbersAreThoseOfTheHeader(t *testing.T) {
	source := "#include <stddef.h>\n#include <linux/leaky.h>\n"
	require := func(format string, args ...any) {
		source += fmt.Sprintf("_Static_assert(%s, \"%[1]s\");\n", fmt.Sprintf(format, args...))
	}

	for _, value := range []any{abiKeyRef{}, abiOutcome{}, abiCall{}, abiCompletion{}, abiCancel{}, abiFinish{},
		abiHold{}, abiCharge{}, abiAllowance{}, abiFollow{}, abiSettings{}, abiExtras{}, abiInfo{}, abiKeyInfo{}} {
		kind := reflect.TypeOf(value)
		name := "struct leaky_" + inSnakeCase(strings.TrimPrefix(kind.Name(), "abi"))
		var end uintptr
		for _, field := range reflect.VisibleFields(kind) {
			if field.Name != "_" {
				require("offsetof(%s, %s) == %d", name, inSnakeCase(field.Name), field.Offset)
				require("sizeof(((%s *)0)->%s) == %d", name, inSnakeCase(field.Name), field.Type.Size())
			}
		}
		for i := 0; i < kind.NumField(); i++ {
			end += kind.Field(i).Type.Size()
		}
		// Padding would differ between 32 and 64 bits.
		require("%d == %d && sizeof(%s) >= %[1]d", kind.Size(), end, name)
	}

	for name, value := range map[string]uint32{
		"KEY_MAX": keyMax, "CLIENT_MAX": clientMax, "ALLOWANCES_MAX": allowancesMax, "KEY_BY_REQUEST": keyByRequest,
		"INFO_GATE": infoGate, "EXTRA_FOLLOW": extraFollow, "LIMIT_REQUESTS": limitRequests, "LIMIT_OUTPUT": limitOutput,
		"TRY": callTry, "FAIL_FAST": callFailFast, "LEASE": callLease, "OUTPUT": callOutput,
		"OUTCOME_UNKNOWN": outcomeUnknown, "OUTCOME_KEY_FULL": outcomeKeyFull, "FOLLOW_REFUSED": followRefused,
		"FINISH_COST": finishCost, "FINISH_UNUSED": finishUnused, "FINISH_OUTPUT": finishOutput,
		"PRIORITY_NORMAL": uint32(Normal), "PRIORITY_HIGH": uint32(High), "PRIORITY_LOW": uint32(Low),
	} {
		require("LEAKY_%s == %d", name, value)
	}
	require("LEAKY_AMOUNT_MAX == %d && LEAKY_WINDOW_MAX == %d", uint64(amountMax), uint64(windowMax))
	for name, number := range map[string]uintptr{
		"FINISH": uintptr(iocFinish), "HOLD": uintptr(iocHold), "SUBMIT": uintptr(iocSubmit), "CANCEL": uintptr(iocCancel),
		"INFO": uintptr(iocInfo), "KEY_INFO": uintptr(iocKeyInfo), "CHARGE": uintptr(iocCharge), "FOLLOW": uintptr(iocFollow),
	} {
		require("!((LEAKY_IOC_%s ^ %d) & ~IOCSIZE_MASK)", name, number)
	}

	compiler := exec.Command("cc", "-fsyntax-only", "-I../../uapi", "-xc", "-")
	compiler.Stdin = strings.NewReader(source)
	if output, err := compiler.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
