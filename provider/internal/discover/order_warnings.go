package discover

import "fmt"

// orderWarnings names the uses between listed objects and a stack's own that no parent in the file can express.
func orderWarnings(found, listed []object, into stack, chosen options) (lines []string) {
	const risk = "or a destroy may try to delete them in the wrong order"
	var imported, inStack, unowned []object
	for _, o := range found {
		if _, has := into.has[o.ID]; has {
			inStack = append(inStack, o)
		}
		if o.Owner != "" {
			imported = append(imported, o)
		}
	}
	for _, o := range listed {
		if o.Owner == "" {
			unowned = append(unowned, o)
		}
	}
	if chosen.stateFile == "" {
		if uses := usesAmong(unowned, imported); len(uses) > 0 {
			return []string{fmt.Sprintf("warning: %s uses %s of stack %s; to import into that stack, add --state, %s",
				uses[0].user, uses[0].used, uses[0].used.Owner, risk)}
		}
		if uses := usesAmong(imported, unowned); len(uses) > 0 {
			return []string{fmt.Sprintf("warning: %s of stack %s uses %s; to import into that stack, add --state, %s",
				uses[0].user, uses[0].user.Owner, uses[0].used, risk)}
		}
	}
	for _, u := range usesAmong(inStack, listed) {
		lines = append(lines, fmt.Sprintf("warning: the stack's %s uses %s; after the import, add that to the dependsOn option of %q and "+
			"run `pulumi up`, %s", u.user, u.used, into.has[u.user.ID].urn.Name(), risk))
	}
	return lines
}

type use struct{ user, used object }

// usesAmong pairs each user with each of the candidates that it uses, once.
func usesAmong(users, candidates []object) (uses []use) {
	byKey := indexByKey(candidates)
	for _, user := range users {
		paired := map[int]bool{}
		for _, key := range user.Uses {
			if i, found := byKey[key]; found && !paired[i] {
				paired[i], uses = true, append(uses, use{user: user, used: candidates[i]})
			}
		}
	}
	return uses
}
