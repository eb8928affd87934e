//! Reads one word of a command line, and records how much of it the shell takes as it stands.

/// What the shell does to a word before a program gets it, from the least to the most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    #[default]
    Literal,
    /// It holds a variable or a pattern, or shells disagree on its text.
    Expanded,
    /// It holds code in brackets, which we skip.
    Computed,
}

#[derive(Default)]
pub struct Word {
    /// The word without its quotes. Only in a literal word is this what the program gets.
    pub text: String,
    pub form: Form,
    /// A word that starts with a quote is neither a keyword nor an assignment.
    pub starts_quoted: bool,
    /// A backslash in it escapes something, which it would not do in PowerShell.
    pub has_escape: bool,
}

/// A construct whose end we cannot find for certain, so that nothing after it can be read.
pub struct Unknown;

impl Word {
    pub fn literal(text: &str) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn is_literal(&self) -> bool {
        self.form == Form::Literal
    }

    pub fn is_keyword(&self, keywords: &[&str]) -> bool {
        !self.starts_quoted && keywords.contains(&self.text.as_str())
    }

    /// Takes a word from the start of `rest`.
    pub fn read(rest: &mut &str) -> Result<Self, Unknown> {
        let mut word = Self {
            starts_quoted: rest.starts_with(['"', '\'']),
            ..Self::default()
        };
        let mut follows_quote = false;
        while let Some(character) = rest.chars().next() {
            if " \t\r\n;&|<>)}".contains(character) {
                break;
            }
            // POSIX joins `'a'b` into one word, and PowerShell does not.
            if follows_quote {
                word.mark(Form::Expanded);
            }
            follows_quote = matches!(character, '"' | '\'');
            take(rest);
            word.read_part(character, rest)?;
        }
        // Only a bare `~` or `~/` is the home folder in every shell.
        let is_home =
            !word.starts_quoted && matches!(word.text.split(['/', '\\']).next(), Some("~"));
        if word.text.starts_with('~') && !is_home {
            word.mark(Form::Expanded);
        }
        Ok(word)
    }

    fn mark(&mut self, form: Form) {
        self.form = self.form.max(form);
    }

    fn read_part(&mut self, first: char, rest: &mut &str) -> Result<(), Unknown> {
        match first {
            '`' => return Err(Unknown),
            '$' | '@' if rest.starts_with(['"', '\'']) => return Err(Unknown),
            '\'' => {
                let (quoted, after) = rest.split_once('\'').ok_or(Unknown)?;
                self.text.push_str(quoted);
                *rest = after;
            }
            '"' => self.read_double_quoted(rest)?,
            '\\' => self.read_backslash(rest)?,
            '$' => self.read_expansion(rest)?,
            '(' | '{' => self.skip_code(first, rest)?,
            _ => {
                let is_splat = first == '@' && self.text.is_empty();
                if is_splat || !(first.is_alphanumeric() || "/._-+:,=~@".contains(first)) {
                    self.mark(Form::Expanded);
                }
                self.text.push(first);
            }
        }
        Ok(())
    }

    fn read_double_quoted(&mut self, rest: &mut &str) -> Result<(), Unknown> {
        loop {
            match take(rest).ok_or(Unknown)? {
                '"' => return Ok(()),
                '`' => return Err(Unknown),
                '$' => self.read_expansion(rest)?,
                '\\' if rest.starts_with(['"', '\\', '$', '`', '\n']) => self.read_escaped(rest)?,
                character => self.text.push(character),
            }
        }
    }

    /// A backslash before a letter separates the parts of a Windows path far more often than it escapes, and
    /// taking it so never moves the edge of a word.
    fn read_backslash(&mut self, rest: &mut &str) -> Result<(), Unknown> {
        if rest.starts_with(|next: char| next.is_alphanumeric() || next == '.' || next == '_') {
            self.text.push('\\');
            return Ok(());
        }
        self.read_escaped(rest)
    }

    fn read_escaped(&mut self, rest: &mut &str) -> Result<(), Unknown> {
        self.has_escape = true;
        match take(rest).ok_or(Unknown)? {
            '\n' => {}
            character @ ('\\' | '~') if self.text.is_empty() => {
                // This is no longer a network path or the home folder, though it looks like one.
                self.mark(Form::Expanded);
                self.text.push(character);
            }
            character => self.text.push(character),
        }
        Ok(())
    }

    /// Reads on from a `$`. The name of a variable needs no care, since it ends where a word would.
    fn read_expansion(&mut self, rest: &mut &str) -> Result<(), Unknown> {
        self.mark(Form::Expanded);
        self.text.push('$');
        if eat(rest, "(") {
            self.skip_code('(', rest)?;
        } else if eat(rest, "{") {
            let (inside, after) = rest.split_once('}').ok_or(Unknown)?;
            if inside.contains(['"', '\'', '`', '\\', '(', '{']) {
                return Err(Unknown);
            }
            *rest = after;
        } else if rest.starts_with('[') {
            return Err(Unknown);
        }
        Ok(())
    }

    /// Skips to the bracket that closes `opener`.
    fn skip_code(&mut self, opener: char, rest: &mut &str) -> Result<(), Unknown> {
        self.mark(Form::Computed);
        self.text.push(opener);
        // Empty brackets define a function.
        if opener == '(' && rest.trim_start().starts_with(')') {
            return Err(Unknown);
        }
        let mut open = vec![opener];
        while let Some(&innermost) = open.last() {
            let unbalances = ["<<", "$'", "@'", "@\"", "case ", "case\t"]
                .iter()
                .any(|text| rest.starts_with(text));
            match (innermost, take(rest).ok_or(Unknown)?) {
                _ if unbalances => return Err(Unknown),
                (_, '`') => return Err(Unknown),
                (_, '\\') if !rest.starts_with(char::is_alphanumeric) => return Err(Unknown),
                ('"', '"') | ('(', ')') | ('{', '}') => drop(open.pop()),
                ('"', '$') if rest.starts_with(['(', '{']) => open.extend(take(rest)),
                ('"', _) => {}
                (_, '#' | ')' | '}') => return Err(Unknown),
                // In `"${a:-'}"` a single quote is an ordinary character.
                ('{', '\'') if open.len() > 1 => return Err(Unknown),
                (_, '\'') => *rest = rest.split_once('\'').ok_or(Unknown)?.1,
                (_, character @ ('"' | '(' | '{')) => open.push(character),
                _ => {}
            }
        }
        Ok(())
    }
}

fn take(rest: &mut &str) -> Option<char> {
    let mut characters = rest.chars();
    let first = characters.next();
    *rest = characters.as_str();
    first
}

/// Takes `prefix` from the start of `rest` if it is there.
pub fn eat(rest: &mut &str, prefix: &str) -> bool {
    let Some(after) = rest.strip_prefix(prefix) else {
        return false;
    };
    *rest = after;
    true
}
