# The allow list. Its patterns see a command's arguments as one line, with a space
# before each and a tab for any space inside one.
package reins.lib.shell

# No option or operand makes these write or run something.
_any_arguments := concat("|", [
	`:|basename|cal|cat|cd|cksum|cmp|column|comm|cut|df|diff|dirname|du|echo|egrep|exit|expand|expr|false|fgrep|fmt`,
	`fold|free|grep|groups|head|hexdump|id|join|jq|ls|md5sum|nl|nproc|od|paste|printenv|ps|pwd|readlink|realpath|rev`,
	`seq|sha1sum|sha256sum|sha512sum|sleep|stat|strings|tac|tail|tr|true|type|uname|uptime|wc|which|whoami`,
])

# The pattern that all the arguments must match; undefined for other programs.
_grammar(command) := _grammars[command.program] if {
	command.program != "git"
} else := _git(command.arguments)

# Any operands, and these options. Long ones must be written out. Whatever starts
# with a dash counts as an option, even as the value of another or after "--".
_options(short, long) := $`( ([^- ][^ ]*|--?|-({short})|--({long})(=[^ ]*)?)?)*`

# Tables load faster than a rule for each program would.
_grammars := {
	"awk": `( -[Fv] [^ ]+| -[Fv][^ ]+)*( [^- ][^ ]*)+`,
	"base64": _options(`d|w\d*`, `decode|wrap`),
	"command": ` -[vV]( [^- ][^ ]*)+`,
	# An operand without "+" sets the clock.
	"date": `( -[uR]| -I[a-z]*| -[dr] [^ ]+| --(utc|(date|iso-8601|rfc-3339)=[^ ]+)| \+[^ ]*)*`,
	"env": ``,
	"file": _options(`[bhikL]+`, `brief|dereference|mime|mime-encoding|mime-type`),
	"find": concat("", [
		`( ([^- ][^ ]*)?| -([HLPaox]|\d+[a-zA-Z]?|[ugoa]*[+=][-+=,a-z]+|and|or|not|true|false`,
		`|depth|(max|min)depth|xdev|mount`,
		`|daystart|follow|i?(l?name|path|wholename|regex)|regextype|x?type|fstype|size|empty|perm|links|inum|samefile`,
		`|readable|writable|executable|(no)?(user|group)|[ug]id|[acm](time|min)|[ac]?newer|newer[acm][acmt]|prune|quit`,
		`|print[0f]?|ls)`,
		$`| -exec ({_any_arguments})( [^;+ ][^ ]*)* [;+])*`,
	]),
	"hostname": `( -[fIis])?`,
	# With -v, bash sets a variable.
	"printf": ` [^- ](?s:.*)`,
	"rg": _options(`[.0-9FHILNPSUabchilnopqsuvwx]*([ABCMTegmrt][^ ]*)?`, concat("|", [
		`(after-|before-)?context|(ignore|smart)-case|(line|word)-regexp|(no-)?(filename|heading|line-number|messages)`,
		`case-sensitive|color|column|count|count-matches|files|files-with-matches|files-without-match|fixed-strings|follow`,
		`hidden|i?glob|invert-match|json|max-(columns|count|depth|filesize)|multiline|no-ignore(-vcs)?|null|only-matching`,
		`pcre2|quiet|regexp|replace|sortr?|stats|text|trim|type|type-list|type-not|version|vimgrep|with-filename`,
	])),
	"sed": _options(`[Enrsuz]*e?`, `quiet|regexp-extended|silent`),
	"sort": _options(`[CMRVbcdfghimnrsuz]*([kt][^ ]*)?`, concat("|", [
		`(general-|human-)?numeric-sort|check|field-separator|ignore-case|key|reverse|stable|unique|version-sort`,
		`zero-terminated`,
	])),
	"test": _test,
	"[": _test,
	"tree": _options(`[0-9CDFIJLPadfghilnprstu]+`, `charset|dirsfirst|du|filelimit|gitignore|noreport|prune`),
	# A second operand of these two is their output.
	"uniq": `( -[Dcdiuz]+| -[fsw] ?\d+| --(all-repeated|count|ignore-case|repeated|unique))*( [^- ][^ ]*)?`,
	"xxd": `( -([abeipru]|ps)| -[cgls] ?\d+)*( [^- ][^ ]*)?`,
	# Its input becomes arguments, so the program must be safe with any.
	"xargs": $`( -[0rt]+| -[LPn] ?\d+| -I ?(\{}|%)| -d ?\\n)*( ({_any_arguments})( [^ ]*)*)?`,
}

# With -v, bash evaluates an array index, and the commands in it.
_test := `( ([^- ][^ ]*|-([LSa-hnoprsuwxz]|eq|ne|[gl][et]|[no]t|ef|\d+))?)*`

# Git's own options are left out, but for --no-pager: -c and -C choose a config.
_git(arguments) := $`( --no-pager)? {name}({_git_grammars[name]})` if {
	name := [word | some word in array.slice(arguments, 0, 2); word != "--no-pager"][0]
}

_git_history := _options(`[0-9BCEFMPRWabcimpqrsuwz]*([GLSUn][^ ]*)?`, concat("|", [
	`(no-)?(abbrev|abbrev-commit|color|decorate|merges|patch|renames)|(num|short|dir)?stat|after|all|author|before`,
	`branches|cached|check|color-words|committer|count|date|(date|topo)-order|diff-filter|exit-code|find-renames`,
	`first-parent|follow|format|full-history|graph|grep|ignore-all-space|ignore-space-change|left-right|max-count`,
	`merge-base|name-only|name-status|no-ext-diff|no-index|no-textconv|not|oneline|parents|pretty|quiet|raw|relative`,
	`remotes|reverse|since|skip|staged|summary|tags|unified|until|word-diff`,
]))

_git_grammars := {
	"diff": _git_history,
	"log": _git_history,
	"rev-list": _git_history,
	"show": _git_history,
	"branch": _git_listing,
	"tag": _git_listing,
	"--version": ``,
	"blame": _options(`[CMelnpstw]*(L[^ ]*)?`, `date|line-porcelain|porcelain|show-email`),
	"cat-file": _options(`[epst]`, `batch|batch-check`),
	"config": `( --(global|local|show-origin))*( -l| --list| --get(-all|-regexp)? [^- ][^ ]*)`,
	"describe": _options(``, `abbrev|all|always|long|match|tags`),
	"grep": _options(`[0-9EFHILPWchilnopqvw]*([ABCe][^ ]*)?`, concat("|", [
		`and|cached|count|files-with-matches|fixed-strings|ignore-case|line-number|name-only|not|or|untracked`,
		`word-regexp`,
	])),
	"ls-files": _options(`[cdimostuz]+`, `cached|deleted|exclude-standard|ignored|modified|others|stage`),
	"ls-tree": _options(`[dlrtz]+`, `full-tree|long|name-only`),
	"merge-base": _options(`a`, `all|fork-point|is-ancestor`),
	"reflog": $`( -\d+| -n ?\d+)*| show{_git_history}`,
	"remote": `( -v| get-url [^- ][^ ]*)?`,
	"rev-parse": _options(`q`, `abbrev-ref|git-dir|is-inside-work-tree|short|show-toplevel|verify`),
	"shortlog": _options(`[0-9ens]+`, `all|email|no-merges|numbered|since|summary|until`),
	"show-ref": _options(`[dqs]`, `hash|head|heads|tags|verify`),
	"stash": $` (list|show){_git_history}`,
	"status": _options(`[bsvz]*(u[a-z]*)?`, `branch|ignored|long|porcelain|short|untracked-files`),
	"worktree": ` list`,
}

# Unless branch and tag are told to list, an operand is a name to create.
_git_listing := concat("", [
	`( -[arv]+| -n\d*| --(all|remotes|show-current|verbose|(format|sort)=[^ ]+))*`,
	`( (-l|--(list|contains|merged|no-merged|points-at))( [^- ][^ ]*)*)?`,
])

_forbidden := {
	# Output is redirected only after print or printf; gawk has files that are sockets.
	"awk": `system|getline|extension|ARGV|SYMTAB|/inet|@|\\\n|print[^ ]*[>|]`,
	# These formats run gpg, and before version 2.20 "branch -l NAME" made a branch.
	"git": `%[-+\t]?G|%\(\*?signature| branch( [^ ]+)* -l `,
	# With %n, bash sets a variable.
	"printf": `%[^a-zA-Z%]*[hjlLtz]*n`,
}

# Addresses, commands that take no text, and "s" with neither the flag w nor e.
_sed_script := $`^([\s\d;\{}!,$+~=DGHINPdghnpqx]|/{_sed_regex("/")}/|{_sed_substitutions})*$`

_sed_substitutions := concat("|", [$`s[{d}]{_sed_regex(d)}[{d}]([^{d}\\\n]|\\.)*[{d}](g?i)?` |
	some d in ["/", "|", "#", ",", "@"]
])

# Seds disagree on where an expression ends if its delimiter is inside brackets.
_sed_regex(d) := $`([^{d}\\\[\n]|\\.|\[(\^({member}|\^)|{member})({member}|\^)*\])*` if {
	member := $`[^{d}\\\[\]\n^]|\\[a-z]|\[:[a-z]+:\]`
}
