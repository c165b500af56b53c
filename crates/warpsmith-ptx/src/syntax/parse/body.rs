//! The grammar of a function's body: labels, instructions and their operands.

use super::lexer::Token;
use super::scopes::Meaning;
use super::{Parser, Result};
use crate::syntax::{
    Guard, Instruction, Label, LabelId, Location, Modifier, Number, Opcode, Operand, RegisterId, Selector, Special,
    Symbol, SyntaxError,
};

impl Parser<'_> {
    pub(super) fn body(&mut self) -> Result<Vec<Instruction>> {
        let outside = self.scopes.depth();
        let mut instructions = Vec::new();
        let mut location = None;
        loop {
            let offset = self.lexer.offset;
            match self.lexer.token {
                Token::Punctuation(b'{') => {
                    self.scopes.enter(offset)?;
                    self.lexer.advance()?;
                }
                Token::Punctuation(b'}') => {
                    self.scopes.leave()?;
                    self.lexer.advance()?;
                    if self.scopes.depth() == outside {
                        return Ok(instructions);
                    }
                }
                Token::Punctuation(b';') => self.lexer.advance()?,
                Token::Word("loc") => location = Some(self.location()?).filter(|location| location.line != 0),
                Token::Word("file") => self.file()?,
                Token::Word("pragma") => self.skip_through(b';')?,
                Token::Word("reg" | "param" | "local" | "shared" | "global" | "const") => self.declaration(false)?,
                Token::Punctuation(b'@') => {
                    self.lexer.advance()?;
                    let negated = self.lexer.eat(b'!')?;
                    let guard = Guard { predicate: self.register()?, negated };
                    let offset = self.lexer.offset;
                    let opcode = self.lexer.name()?;
                    instructions.push(self.instruction(opcode, offset, Some(guard), location)?);
                }
                Token::Name(name) => {
                    self.lexer.advance()?;
                    if self.lexer.eat(b':')? {
                        let label = self.label_definition(instructions.len() as u32)?;
                        self.scopes.define_label(name, label, offset)?;
                    } else {
                        instructions.push(self.instruction(name, offset, None, location)?);
                    }
                }
                _ => return Err(self.lexer.expected("an instruction, a declaration or `}`")),
            }
        }
    }

    fn location(&mut self) -> Result<Location> {
        self.lexer.advance()?;
        let location = Location { file: self.lexer.count()?, line: self.lexer.count()?, column: self.lexer.count()? };
        while self.lexer.eat(b',')? {
            if self.lexer.eat_token(Token::Name("function_name"))? {
                self.lexer.advance()?;
                self.lexer.displacement()?;
            } else if self.lexer.eat_token(Token::Name("inlined_at"))? {
                (0..3).try_for_each(|_| self.lexer.count().map(drop))?;
            } else {
                return Err(self.lexer.expected("`function_name` or `inlined_at`"));
            }
        }
        Ok(location)
    }

    fn label_definition(&mut self, position: u32) -> Result<Label> {
        match self.lexer.token {
            Token::Word("branchtargets") => {
                self.lexer.advance()?;
                let targets = self.separated(Self::label)?;
                self.lexer.expect(b';')?;
                Ok(Label::BranchTargets(targets.into()))
            }
            Token::Word("calltargets" | "callprototype") => self.skip_through(b';').map(|()| Label::Callees),
            _ => Ok(Label::Position(position)),
        }
    }

    fn label(&mut self) -> Result<LabelId> {
        let offset = self.lexer.offset;
        self.scopes.label(self.lexer.name()?, offset)
    }

    fn instruction(
        &mut self,
        opcode: &str,
        offset: u32,
        guard: Option<Guard>,
        location: Option<Location>,
    ) -> Result<Instruction> {
        let opcode = Opcode::from_spelling(opcode).unwrap_or(Opcode::Other);
        let mut modifiers = Vec::new();
        while let Token::Word(word) = self.lexer.token {
            modifiers.push(Modifier::from_spelling(word));
            self.lexer.advance()?;
        }
        let operands = match opcode {
            _ if self.lexer.is(b';') => Vec::new(),
            Opcode::Bra => vec![Operand::Label(self.label()?)],
            Opcode::Call => self.separated(Self::call_operand)?,
            _ => self.separated(Self::operand)?,
        };
        self.lexer.expect(b';')?;
        Ok(Instruction { opcode, modifiers: modifiers.into(), operands: operands.into(), guard, offset, location })
    }

    fn call_operand(&mut self) -> Result<Operand> {
        if self.lexer.is(b'(') { Ok(Operand::List(self.parenthesized(Self::scalar)?.into())) } else { self.scalar() }
    }

    fn operand(&mut self) -> Result<Operand> {
        if self.lexer.eat(b'[')? {
            return self.address();
        }
        let first = self.value()?;
        Ok(if self.lexer.eat(b'|')? { Operand::Pair(Box::new([first, self.scalar()?])) } else { first })
    }

    fn address(&mut self) -> Result<Operand> {
        let base = self.scalar()?;
        let address = if self.lexer.eat(b',')? {
            Operand::Coordinates(std::iter::once(base).chain(self.separated(Self::value)?).collect())
        } else {
            Operand::Address(Box::new(base), self.lexer.displacement()?)
        };
        self.lexer.expect(b']')?;
        self.lexer.eat_token(Token::Word("unified"))?;
        Ok(address)
    }

    fn value(&mut self) -> Result<Operand> {
        if !self.lexer.eat(b'{')? {
            return self.scalar();
        }
        let elements = self.separated(Self::scalar)?;
        self.lexer.expect(b'}')?;
        Ok(Operand::Vector(elements.into()))
    }

    fn is_at_name(&self) -> bool {
        matches!(self.lexer.token, Token::Name(name) if name != "WARP_SZ")
    }

    /// Anything without brackets around it, which includes the name of a vector register.
    fn scalar(&mut self) -> Result<Operand> {
        if self.lexer.eat(b'!')? {
            if self.is_at_name() {
                return Ok(Operand::Not(self.register()?));
            }
            return Ok(Operand::Number(Number::Signed((self.lexer.integer()? == 0).into())));
        }
        if self.lexer.eat(b'-')? {
            if self.is_at_name() {
                return Ok(Operand::Selected { register: self.register()?, selector: self.selector()?, negated: true });
            }
            return Ok(Operand::Number(self.lexer.negated_constant()?));
        }
        if !self.is_at_name() {
            return Ok(Operand::Number(self.lexer.constant()?));
        }
        let offset = self.lexer.offset;
        let name = self.lexer.name()?;
        match self.scopes.look_up(name) {
            _ if name == "_" => Ok(Operand::Sink),
            Some(Meaning::Registers(register, 1)) => Ok(match self.selector()? {
                None => Operand::Register(register),
                selector => Operand::Selected { register, selector, negated: false },
            }),
            Some(Meaning::Registers(first, elements)) => {
                let element = |index| Operand::Register(RegisterId(first.0 + index));
                Ok(self
                    .component(elements)?
                    .map_or_else(|| Operand::Vector((0..elements).map(element).collect()), element))
            }
            Some(Meaning::Symbol(symbol)) => self.symbol(symbol),
            None => match special_register(name) {
                Some(Special::Envreg) => {
                    Ok(Operand::Special(Special::Envreg, name["%envreg".len()..].parse().unwrap_or(0)))
                }
                Some(special) => self.special(special),
                None => Ok(Operand::Label(self.scopes.label(name, offset)?)),
            },
        }
    }

    fn register(&mut self) -> Result<RegisterId> {
        let offset = self.lexer.offset;
        let name = self.lexer.name()?;
        match self.scopes.look_up(name) {
            Some(Meaning::Registers(register, 1)) => Ok(register),
            _ => Err(SyntaxError { message: format!("`{name}` is not a declared register"), offset }),
        }
    }

    /// What follows the name in `x`, `x+8` or `x[2]`.
    fn symbol(&mut self, symbol: Symbol) -> Result<Operand> {
        let mut offset = 0;
        if let Symbol::Variable(variable) = symbol
            && self.lexer.eat(b'[')?
        {
            offset = self.lexer.integer()?.wrapping_mul(self.module.variables[variable.index()].element_size.into());
            self.lexer.expect(b']')?;
        }
        Ok(Operand::Symbol(symbol, offset.wrapping_add(self.lexer.displacement()?)))
    }

    fn special(&mut self, special: Special) -> Result<Operand> {
        use Special::*;
        if !matches!(special, Tid | Ntid | Ctaid | Nctaid | Clusterid | Nclusterid | ClusterCtaid | ClusterNctaid) {
            return Ok(Operand::Special(special, 0));
        }
        let component = |index| Operand::Special(special, index as u8);
        Ok(self.component(4)?.map_or_else(|| Operand::Vector((0..4).map(component).collect()), component))
    }

    /// `.x` to `.w`, or `.r` to `.a`, after a vector of so many elements.
    fn component(&mut self, elements: u32) -> Result<Option<u32>> {
        let Token::Word(word) = self.lexer.token else { return Ok(None) };
        let index = ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|&name| name == word);
        let index = index.map(|index| index as u32 % 4).filter(|&index| index < elements);
        let index = index.ok_or_else(|| self.lexer.expected("a component of the vector"))?;
        self.lexer.advance()?;
        Ok(Some(index))
    }

    fn selector(&mut self) -> Result<Option<Selector>> {
        let Token::Word(word) = self.lexer.token else { return Ok(None) };
        let (bits, digits) = match word.as_bytes() {
            [b'b', digits @ ..] => (8, digits),
            [b'h', digits @ ..] => (16, digits),
            _ => (8, &[][..]),
        };
        let names_part = |digit: &u8| (b'0'..b'0' + 64 / bits).contains(digit);
        if !(1..=32 / usize::from(bits)).contains(&digits.len()) || !digits.iter().all(names_part) {
            return Err(self.lexer.expected("`,`, `;` or a selector such as `.b0`"));
        }
        let mut parts = [0; 4];
        parts.iter_mut().zip(digits.iter().rev()).for_each(|(part, digit)| *part = digit - b'0');
        self.lexer.advance()?;
        Ok(Some(Selector { bits, count: digits.len() as u8, parts }))
    }
}

fn special_register(name: &str) -> Option<Special> {
    let family = name.trim_end_matches("_64").trim_end_matches(|character: char| character.is_ascii_digit());
    Special::from_spelling(name)
        .or_else(|| Special::from_spelling(family).filter(|family| matches!(family, Special::Envreg | Special::Pm)))
}
