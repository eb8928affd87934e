//! Splits a command line into its commands, and stops at the first construct that it does not know.
//!
//! This is our own lexer because a log does not say whether a line is POSIX or PowerShell, and a parser crate reads
//! only one of them. We also need far less than a syntax tree: one pass without recursion that knows when to refuse.

use super::word::{Form, Unknown, Word, eat};
use crate::engine::summary::SURELY_WHOLE_BYTES;

/// Nothing that we show is further into a line than this.
const LOOKED_AT_BYTES: usize = 16 << 10;
/// Keywords that a command follows directly.
const LEAD_INS: &[&str] = &["if", "then", "elif", "else", "while", "until", "do"];
/// Characters that quote or end a line in PowerShell alone.
const DISPUTED: [char; 8] = ['‘', '’', '‚', '‛', '“', '”', '„', '\r'];

/// What stands between a command and the one before it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Joint {
    #[default]
    Sequence,
    And,
    Or,
    Pipe,
    Background,
    /// A bracket or a keyword, from which on commands may or may not run.
    Branch,
}

#[derive(Default)]
pub struct Command<'a> {
    pub joint: Joint,
    /// Its words, without redirections.
    pub words: Vec<Word>,
    /// Where `>` or `>>` sends its standard output.
    pub output: Option<Word>,
    pub here_document: Option<HereDocument<'a>>,
    /// We know where it and each of its words begin and end.
    pub is_certain: bool,
}

pub struct HereDocument<'a> {
    pub body: &'a str,
    /// The shell expands the body unless the delimiter is quoted.
    pub expands: bool,
}

/// A here-document whose body starts on the next line.
struct Announced {
    command_index: usize,
    delimiter: Word,
}

#[derive(PartialEq)]
enum Group {
    Parentheses,
    /// Its `}` counts only where a command could start.
    PosixBraces,
    /// Its `}` counts anywhere.
    PowerShellBlock,
}

#[derive(Default)]
struct Lexer<'a> {
    rest: &'a str,
    commands: Vec<Command<'a>>,
    current: Command<'a>,
    groups: Vec<Group>,
    /// A group has just closed, so words here are no command.
    follows_group: bool,
    announced: Vec<Announced>,
    /// How many commands came before the body of the first here-document.
    before_here_document: Option<usize>,
    /// Shells disagree on something that was read before any here-document.
    is_disputed: bool,
}

pub fn commands(line: &str) -> Vec<Command<'_>> {
    let mut lexer = Lexer {
        rest: &line[..line.floor_char_boundary(LOOKED_AT_BYTES)],
        ..Lexer::default()
    };
    let outcome = lexer.read_all();
    if outcome.is_err() {
        // One word of unknown meaning stands for the rest of the line.
        lexer.current.words.push(Word {
            form: Form::Computed,
            ..Word::default()
        });
    }
    let is_whole = outcome.is_ok() && lexer.groups.is_empty() && line.len() < SURELY_WHOLE_BYTES;
    lexer.end_command(Joint::Sequence);
    // Shells differ on where a here-document ends. What comes before it holds however the line goes on.
    let certain_count = match lexer.before_here_document {
        _ if lexer.is_disputed => 0,
        Some(count) => count,
        None if is_whole => lexer.commands.len(),
        None => 0,
    };
    for command in &mut lexer.commands[..certain_count] {
        command.is_certain = true;
    }
    lexer.commands
}

impl Lexer<'_> {
    fn read_all(&mut self) -> Result<(), Unknown> {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t']);
            if self.rest.is_empty() {
                return Ok(());
            }
            if eat(&mut self.rest, "\n") || eat(&mut self.rest, "\r\n") {
                self.end_line();
            } else if self.rest.starts_with('#') {
                self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            } else if !eat(&mut self.rest, "\\\n") {
                let before = self.rest;
                self.read_token()?;
                let token = &before[..before.len() - self.rest.len()];
                if token == "--%" || token.contains(DISPUTED) {
                    self.dispute();
                }
            }
        }
    }

    fn dispute(&mut self) {
        if self.before_here_document.is_none() {
            self.is_disputed = true;
        }
    }

    fn read_token(&mut self) -> Result<(), Unknown> {
        const JOINTS: [(&str, Joint); 6] = [
            ("&&", Joint::And),
            ("||", Joint::Or),
            ("|&", Joint::Pipe),
            ("|", Joint::Pipe),
            ("&", Joint::Background),
            (";", Joint::Sequence),
        ];
        if ["((", ";;", "<#"]
            .iter()
            .any(|unknown| self.rest.starts_with(unknown))
        {
            return Err(Unknown);
        }
        let after_descriptor = self
            .rest
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == '*');
        if after_descriptor.starts_with(['<', '>']) || self.rest.starts_with("&>") {
            let descriptor = &self.rest[..self.rest.len() - after_descriptor.len()];
            self.rest = after_descriptor;
            return self.read_redirection(descriptor);
        }
        for (operator, joint) in JOINTS {
            if eat(&mut self.rest, operator) {
                self.end_command(joint);
                return Ok(());
            }
        }
        if self.rest.starts_with([')', '}']) {
            return self.close_group();
        }
        match self.opening_group() {
            Some(group) => {
                self.rest = &self.rest[1..];
                self.groups.push(group);
                self.end_command(Joint::Branch);
                Ok(())
            }
            None => self.read_word(),
        }
    }

    /// A bracket opens a group only where a command could start. Elsewhere it is part of a word.
    fn opening_group(&self) -> Option<Group> {
        if !self.current.words.is_empty() {
            None
        } else if self.rest.starts_with('(') {
            Some(Group::Parentheses)
        } else if self.rest.starts_with('{') && self.follows_group {
            Some(Group::PowerShellBlock)
        } else if self.rest.starts_with("{ ") || self.rest.starts_with("{\n") {
            Some(Group::PosixBraces)
        } else {
            None
        }
    }

    fn close_group(&mut self) -> Result<(), Unknown> {
        let closer = match self.groups.last() {
            Some(Group::Parentheses) => ")",
            Some(Group::PowerShellBlock) => "}",
            Some(Group::PosixBraces) if self.current.words.is_empty() => "}",
            _ => return Err(Unknown),
        };
        if !eat(&mut self.rest, closer) {
            return Err(Unknown);
        }
        self.groups.pop();
        self.end_command(Joint::Branch);
        self.follows_group = true;
        Ok(())
    }

    fn read_word(&mut self) -> Result<(), Unknown> {
        if self.skip_here_string() {
            return Ok(());
        }
        if self.current.words.is_empty() && self.rest.starts_with("if(") {
            self.rest = &self.rest["if".len()..];
            return Ok(());
        }
        let word = self.operand()?;
        if self.follows_group {
            // PowerShell goes on with a branch, a member or an index. Anything else may be a command that we miss.
            if !word.is_keyword(&["else", "elseif"]) && !word.text.starts_with(['.', '[']) {
                self.dispute();
            }
            return Ok(());
        }
        if self.current.words.is_empty() && word.is_keyword(LEAD_INS) {
            self.end_command(Joint::Branch);
        } else {
            self.current.words.push(word);
        }
        Ok(())
    }

    /// Skips PowerShell's `@'…'@`, so that the program that it is piped to can still be shown.
    fn skip_here_string(&mut self) -> bool {
        for (opener, closer) in [("@'", "\n'@"), ("@\"", "\n\"@")] {
            if self.rest.starts_with(opener)
                && let Some((_, after)) = self.rest.split_once(closer)
            {
                self.rest = after;
                self.dispute();
                return true;
            }
        }
        false
    }

    /// Reads a word that must be there.
    fn operand(&mut self) -> Result<Word, Unknown> {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        let length_before = self.rest.len();
        if self.rest.starts_with('#') {
            return Err(Unknown);
        }
        let word = Word::read(&mut self.rest)?;
        if self.rest.len() == length_before {
            Err(Unknown)
        } else {
            Ok(word)
        }
    }

    fn read_redirection(&mut self, descriptor: &str) -> Result<(), Unknown> {
        const OPERATORS: [&str; 12] = [
            "<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">",
        ];
        let operator = OPERATORS
            .into_iter()
            .find(|operator| eat(&mut self.rest, operator))
            .ok_or(Unknown)?;
        if self.rest.starts_with('(') {
            // A process substitution is an argument.
            self.dispute();
            return self.read_word();
        }
        let operand = self.operand()?;
        match operator {
            "<<" | "<<-" if !operand.is_literal() => return Err(Unknown),
            "<<" | "<<-" => self.announced.push(Announced {
                command_index: self.commands.len(),
                delimiter: operand,
            }),
            ">" | ">>" if matches!(descriptor, "" | "1") => self.current.output = Some(operand),
            _ => {}
        }
        Ok(())
    }

    /// Empty commands are kept, because their joints tell which of the others surely run.
    fn end_command(&mut self, next_joint: Joint) {
        let next = Command {
            joint: next_joint,
            ..Command::default()
        };
        self.commands
            .push(std::mem::replace(&mut self.current, next));
        self.follows_group = false;
    }

    fn end_line(&mut self) {
        // A line that ends in an operator goes on in the next.
        let goes_on = self.current.words.is_empty()
            && matches!(self.current.joint, Joint::And | Joint::Or | Joint::Pipe);
        self.end_command(if goes_on {
            self.current.joint
        } else {
            Joint::Sequence
        });
        for Announced {
            command_index,
            delimiter,
        } in std::mem::take(&mut self.announced)
        {
            self.before_here_document.get_or_insert(self.commands.len());
            let lines = self.rest.split_inclusive('\n');
            let length = lines
                .take_while(|line| line.trim() != delimiter.text)
                .map(str::len)
                .sum();
            let (body, from_delimiter) = self.rest.split_at(length);
            self.rest = from_delimiter
                .split_once('\n')
                .map_or("", |(_, after)| after);
            self.commands[command_index].here_document = Some(HereDocument {
                body,
                expands: !delimiter.starts_quoted,
            });
        }
    }
}
