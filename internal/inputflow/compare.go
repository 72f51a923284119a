package inputflow

import (
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/reins/reins/internal/near"
)

// compare judges the literals of each side by what the other side can be.
func (s *scope) compare(a, b value) {
	s.judge(a, b)
	s.judge(b, a)
}

// require compares two values that must be equal for the body to go on.
func (s *scope) require(a, b value) {
	s.compare(a, b)
	if !s.negated {
		s.narrow(a, b)
		s.narrow(b, a)
	}
}

// narrow notes the tools that the body selects, if name is a tool's name.
func (s *scope) narrow(name, to value) {
	if p, ok := name.options[0].(*part); !ok || !p.schema.isTool() || !to.allLiteral() {
		return
	}
	for _, o := range to.options {
		if text, ok := o.(literal).text(); ok {
			s.selected[name.id] = append(s.selected[name.id], text)
		}
	}
}

func (s *scope) judge(literals, other value) {
	// Beside anything else, a literal is likely to stand for "none of those".
	if !literals.allLiteral() {
		return
	}
	s.steps += len(literals.options) * len(other.options) / 64
	if s.exhausted() {
		return
	}
	for _, o := range literals.options {
		l := o.(literal)
		if l.fallback || s.Foreign[l.at.file] || l.scalar == (ast.Null{}) {
			continue
		}
		text, isText := l.text()
		use := s.literals.at(l.at, text)
		for _, o := range other.options {
			switch o := o.(type) {
			case literal:
				use.cleared = use.cleared || o.at != l.at && o.scalar.Compare(l.scalar) == 0
			case *part:
				switch typeName := ast.ValueName(l.scalar); {
				case o.untyped && !o.schema.allows(typeName) && len(literals.options) == 1 && (other.direct || !s.tolerant):
					use.mistyped = fmt.Sprintf("%s has the type %v, and is compared with a %s", o.path, o.schema.types()[0], typeName)
				case isText:
					use.meet(o, text)
				default:
					use.cleared = true
				}
			default:
				use.cleared = true
			}
		}
	}
}

func (u *literalUse) meet(p *part, text string) {
	switch enum := p.schema.enum(); {
	case p.schema.isTool() && text != "":
		u.tool = true
	case enum == nil || slices.Contains(enum, text):
		u.cleared = true
	default:
		u.outside = fmt.Sprintf("%s is never %q; %s", p.path, text, near.Hint(text, enum))
	}
}

// checkReason warns of a reason that could carry content into the trace.
func (s *scope) checkReason(verdicts value) {
	for _, verdict := range verdicts.options {
		object, ok := verdict.(*collection)
		if !ok {
			continue
		}
		for _, field := range object.entries {
			if key, ok := field.key.only(); ok && key.scalar.Compare(ast.String("reason")) == 0 &&
				slices.ContainsFunc(field.value.options, mayHoldContent) {
				s.reasons = append(s.reasons, Finding{
					Where:   key.at.String(),
					Message: "the reason is computed, and could carry content into the trace; use a constant, and put the rest in message",
				})
			}
		}
	}
}

func mayHoldContent(o option) bool {
	if p, ok := o.(*part); ok {
		return p.schema.enum() == nil && !p.schema.isTool()
	}
	return o == computed{}
}
