package policy_test

// readers pass the rule read_only, and are then really run.
var readers = []string{
	`ls`, `ls -la d`, `ls *.go`, `ls *`, `pwd`, `cd d && ls`, `(cd d; ls)`, `cat f`, `cat <f`, `cat 'a b'`, `cat f 2>&1`,
	`cat missing 2>/dev/null || echo none`, `ls >/dev/null 2>&1`, `echo oops >&2`, `ls # then rm`, "ls \\\n -l", "ls\npwd",
	`head -n 2 f`, `tail -2 f`, `wc -l *.go`, `stat f`, `du -sh .`, `file -b f`, `diff f f`, `md5sum f`, `od -c f`, `xxd -l 8 f`,
	`grep -rn x .`, `grep -E 'a|b$' f`, `grep -v '>' f`, `echo '$(rm f)'`, `rg -n -g '*.go' package`, `rg --files`, `rg x d/*.txt`,
	`sed -n 1,20p f`, `sed -n '/a/,/b/p' f`, `sed 's/a/w/g' f`, `sed -E -e 's|[^/]+/||' -e '$d' f`, `sed -n '1p;2{p;q}' f`,
	`sed 's/^[[:space:]]*//' f`, `awk '{print $1}' f`, `awk -F: 'NR > 1 || $2 {n++} END {print n}' f`,
	`sort f | uniq -c | sort -rn | head`, `sort -t, -k2,2n f`, `sort ./*.go`, `uniq f`, `cut -d: -f1 f | tr a b`, `base64 f`,
	`find . -name '*.go'`, `find . -perm -u+r,a=r`,
	`find . -maxdepth 2 -type f \( -size -1k -o -mtime +3 \) -not -path './.git/*' -print`,
	`find d -type f -exec grep -l x {} +`, `find d -type f -exec wc -l {} \;`, `find d -type f -print0 | xargs -0 wc -l`,
	`ls d | xargs -I {} echo {}`, `tree -L 2`, `jq -n '1 > 0'`, `date`, `date -u +%F`, `env | grep PATH`, `command -v git`,
	`printf '%s\n' a`, `[ -f f ] && echo yes`, `if test -d d; then ls d; fi`, `uname -a`,
	`git status`, `git status --porcelain`, `git log --oneline`, `git --no-pager log -5 --stat --format='%h %s'`, `git diff`,
	`git diff --cached --name-only HEAD -- f`, `git show HEAD:f`, `git blame -L 1,2 f`, `git grep -n x`, `git ls-files`,
	`git branch`, `git branch -a`, `git branch --list 'm*'`, `git tag -l 'v*'`, `git remote -v`, `git stash list`,
	`git rev-parse --abbrev-ref HEAD`, `git config --get core.bare`, `git reflog -3`,
}

// writers change something, or could. They are never run.
var writers = []string{
	// Programs.
	`rm f`, `mv f g`, `cp f g`, `touch g`, `mkdir e`, `chmod +x f`, `ln -s f g`, `dd of=g`, `truncate -s0 f`, `tar cf g f`,
	`ls | tee g`, `make`, `python3 -c pass`, `perl -pi -e 1 f`, `./ls`, `/tmp/cat f`, `d/grep x f`, `r''m f`, `\rm f`, `l? f`,
	// Programs that run others.
	`sh -c ls`, `bash g`, `echo rm f | sh`, `eval ls`, `. ./g`, `exec rm f`, `command rm f`, `env rm f`, `env -S 'rm f'`,
	`time rm f`, `nice rm f`, `timeout 1 rm f`, `sudo ls`, `trap 'rm f' EXIT`, `alias ls=rm`, `ls | xargs rm`,
	`ls | xargs sort`, `xargs -I cat cat`, `xargs -n1 sh`, `xargs -E cat rm`,
	// Redirections.
	`ls >g`, `ls >>g`, `ls >|g`, `ls 2>g`, `ls >&g`, `ls &>g`, `cat <>g`, `>g`, `{ ls; } >g`, `(ls) >g`, `ls >/dev/null.g`,
	`if ls; then ls; fi >g`, "cat >g <<E\na\nE", `ls 1<f >/dev/stdout`, `cat </dev/tcp/localhost/1`,
	// Lists and nesting.
	`ls; rm f`, `ls && rm f`, `ls || rm f`, `ls & rm f`, "ls\nrm f", `(rm f)`, `! rm f`, `while ls; do rm f; done`,
	`case a in a) rm f;; esac`, "rm f\n'",
	// What is known only at run time.
	`echo $(rm f)`, `echo $(ls)`, "echo `rm f`", `echo "${a:-$(rm f)}"`, `$a f`, `sort $a`, `cat <(rm f)`, "cat <<E\n$(rm f)\nE",
	`ls() { rm f; }; ls`, `PATH=. ls`, `PATH=.; ls`, `export PATH=.`, `LD_PRELOAD=./g ls`, `for PATH in .; do ls; done`,
	`sort *`, `sort -r ?og`, `sort -r*`, `find *`, `rg x *.go`, `sed -n 1p *.go`, `uniq a*`, `git diff *`, `awk a* f`, `[ * ]`,
	// What only one shell, or only the parser, finds harmless.
	`ls &>/dev/null rm f`, `[[ a > g ]]`, `((rm - f))`, `echo $'\'; rm f #'`, `sort {f,-og}`, `uniq f 10>/dev/null`,
	"echo a\r#; rm f", "echo # \\\nrm f", "echo \"$\\\n(rm f)\"", `printf -v PATH .`, `printf %n PATH`, `test -v 'a[$(rm f)]'`,
	// Options and operands.
	`find . -delete`, `find . -exec rm {} +`, `find . -execdir ls \;`, `find . -ok rm {} \;`, `find . -fprint g`, `find . -fls g`,
	`find . -fprintf g %p`, `find . -exec ls \; -delete`, `find . -exec ls {} + -delete`, `find . -exec sort -o g {} \;`,
	`sort -o g f`, `sort -rog f`, `sort f --output=g`, `sort --o g f`, `sort --compress-program=sh f`, `sort '-o g' f`,
	`uniq f g`, `uniq - g`, `uniq -c -- f g`, `xxd f g`, `base64 -o g f`, `file -C`, `tree -o g`, `tree -Lo 1 g`, `tree -R`,
	`rg --pre sh x`, `rg --pre=sh x`, `rg --hostname-bin=g x`, `rg -iz x`, `date -s now`, `date --se=now`, `date 01010000`,
	`hostname g`, `sed -i s/a/b/ f`, `sed -ni p f`, `sed --in-pl p f`, `sed p f -i`, `sed -f g f`, `sed 'w g' f`, `sed '1W g' f`,
	`sed 's/a/b/w g' f`, `sed s/a/b/e f`, `sed '1e rm f' f`, `sed -e p -e 'w g' f`, `sed -ne p -ne 'w g' f`, `sed -e'w g' f`,
	`sed --expression='w g' p`, `sed 's/[/]/g;/w g/' f`, `sed 's/[]/]/p/w g' f`, "sed 'p\nw g' f", `sed -- 'w g' f`,
	`awk '{print > "g"}' f`, `awk '{printf "a" | "sh"}' f`, `awk 'BEGIN {system("rm f")}'`, `awk '{system}' f`,
	`awk 'BEGIN {"rm f" | getline}'`, `awk -f g f`, `awk -i inplace 1 f`, `awk '@load "g"'`, "awk '{print 1,\n2 >\"g\"}' f",
	// Git.
	`git commit -m a`, `git add .`, `git checkout f`, `git reset --hard`, `git clean -fd`, `git push`, `git fetch`, `git stash`,
	`git stash pop`, `git branch g`, `git branch -v g`, `git branch -D g`, `git branch -l g`, `git branch --list -D g`, `git tag g`,
	`git tag -a g`, `git config a.b c`, `git config --unset a.b`, `git remote add a b`, `git reflog expire --all`, `git lg`,
	`git worktree add g`, `git -c core.fsmonitor=g status`, `git --exec-path=. log`, `git -p log`, `git -C d status`,
	`cd d && git status`, `git diff --output=g`, `git log --outp g`, `git stash show --output=g`, `git diff --ext-diff`,
	`git grep -Orm x`, `git grep --open-files-in-pager=rm x`, `git cat-file --text HEAD:f`, `git log --format=%GG`,
}
