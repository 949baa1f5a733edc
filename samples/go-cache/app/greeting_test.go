package greeting

import "testing"

func TestNamesThePerson(t *testing.T) {
	if got := For("you"); got != "Hello, you" {
		t.Fatal(got)
	}
}
