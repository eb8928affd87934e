//! Works out the value of an argument from its tokens, without running anything.

use super::lexer::Token;

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub tokens: &'a [Token<'a>],
    /// The tokens are surely the whole expression that gives the value. Otherwise they are a guess, which is good
    /// enough for a program's name but not for a file's.
    pub is_certain: bool,
}

/// What stands between the brackets of an array or object literal.
pub struct List<'a> {
    pub items: Vec<Value<'a>>,
    /// The brackets are closed, and are surely the whole value.
    pub is_certain: bool,
}

/// An object literal.
#[derive(Default)]
pub struct Object<'a> {
    properties: Vec<(&'a str, Value<'a>)>,
    /// It has no properties but these.
    pub is_certain: bool,
}

impl<'a> Value<'a> {
    /// The expression at the start of `tokens`.
    pub fn at(tokens: &'a [Token<'a>]) -> Self {
        let mut depth = 0;
        for (index, token) in tokens.iter().enumerate() {
            match token {
                Token::Mark('(' | '[' | '{') => depth += 1,
                Token::Mark(')' | ']' | '}') if depth > 0 => depth -= 1,
                _ if depth == 0 && ends_expression(&tokens[..index], token) => {
                    return Self {
                        tokens: &tokens[..index],
                        is_certain: true,
                    };
                }
                _ => {}
            }
        }
        // Where the source was cut, more may have followed. Only a partial text shows that by itself.
        Self {
            tokens,
            is_certain: matches!(tokens, [Token::PartialText(_)]),
        }
    }

    /// Follows a variable to its declaration in `script`.
    pub fn resolve(self, script: &'a [Token<'a>]) -> Self {
        let [Token::Word(name)] = self.tokens else {
            return self;
        };
        let declares = |window: &[Token<'_>]| match window {
            [
                Token::Word("const" | "let" | "var"),
                Token::Word(declared),
                Token::Mark('='),
            ] => declared == name,
            _ => false,
        };
        let Some(start) = script.windows(3).position(declares) else {
            return self;
        };
        let (before, declaration) = script.split_at(start);
        let value = Self::at(&declaration[3..]);
        // A third mention could assign to the variable, change its object or shadow it.
        let is_only_value =
            mentions(script, name) == 2 && mentions(before, name) == 0 && is_top_level(before);
        Self {
            tokens: value.tokens,
            is_certain: self.is_certain && value.is_certain && is_only_value,
        }
    }

    /// The string, if the value is surely that string and nothing more.
    pub fn literal(self) -> Option<&'a str> {
        match self.tokens {
            [Token::Text(text)] if self.is_certain => Some(text),
            _ => None,
        }
    }

    /// The string that the expression starts with, whatever is then done to it.
    pub fn first_text(self) -> Option<&'a str> {
        match self.tokens.first()? {
            Token::Text(text) | Token::PartialText(text) => Some(text),
            _ => None,
        }
    }

    /// Splits a value that starts with a bracket at its commas.
    pub fn list(self) -> List<'a> {
        let mut items = Vec::new();
        let mut rest = self.tokens.get(1..).unwrap_or_default();
        loop {
            let item = Self::at(rest);
            if !item.tokens.is_empty() {
                items.push(item);
            }
            match &rest[item.tokens.len()..] {
                [Token::Mark(','), after @ ..] => rest = after,
                [Token::Mark(']' | '}')] => {
                    return List {
                        items,
                        is_certain: self.is_certain,
                    };
                }
                _ => {
                    return List {
                        items,
                        is_certain: false,
                    };
                }
            }
        }
    }

    pub fn object(self) -> Object<'a> {
        if self.tokens.first() != Some(&Token::Mark('{')) {
            return Object::default();
        }
        let List { items, is_certain } = self.list();
        let mut object = Object {
            properties: Vec::new(),
            is_certain,
        };
        for item in items {
            match item.tokens {
                [Token::Word(key)] => object.properties.push((key, item)),
                [Token::Word(key), Token::Mark(':'), tokens @ ..] => {
                    object.properties.push((key, Self { tokens, ..item }))
                }
                [Token::Text(key), Token::Mark(':'), tokens @ ..] => {
                    object.properties.push((key, Self { tokens, ..item }))
                }
                // A spread, a computed key or a getter may replace any property.
                _ => object.is_certain = false,
            }
        }
        object
    }
}

impl<'a> Object<'a> {
    /// The property that has one of the `keys`.
    pub fn get(&self, keys: &[&str]) -> Option<Value<'a>> {
        let mut matches = self.properties.iter().filter(|(key, _)| keys.contains(key));
        let (_, value) = matches.next_back()?;
        Some(Value {
            tokens: value.tokens,
            is_certain: value.is_certain && matches.next().is_none(),
        })
    }
}

fn ends_expression(before: &[Token<'_>], token: &Token<'_>) -> bool {
    match token {
        Token::Mark(',' | ';' | ')' | ']' | '}') => true,
        Token::Word("in" | "instanceof") => false,
        // A word straight after a value starts the next statement of a script without semicolons.
        Token::Word(_) => {
            matches!(
                before.last(),
                Some(Token::Text(_) | Token::PartialText(_) | Token::Mark(']' | '}'))
            )
        }
        _ => false,
    }
}

/// How often `name` occurs other than as the key of a property.
fn mentions(tokens: &[Token<'_>], name: &str) -> usize {
    let is_key = |window: &&[Token<'_>]| match window {
        [Token::Mark('{' | ','), Token::Word(key), Token::Mark(':')] => *key == name,
        _ => false,
    };
    let occurrences = tokens
        .iter()
        .filter(|token| **token == Token::Word(name))
        .count();
    occurrences - tokens.windows(3).filter(is_key).count()
}

fn is_top_level(before: &[Token<'_>]) -> bool {
    let opened = before
        .iter()
        .filter(|token| matches!(token, Token::Mark('(' | '{')))
        .count();
    let closed = before
        .iter()
        .filter(|token| matches!(token, Token::Mark(')' | '}')))
        .count();
    opened == closed
}
