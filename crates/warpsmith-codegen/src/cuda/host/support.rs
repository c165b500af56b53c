//! The C++ that host functions lean on. In `support.cu` each piece follows a line with its name and those it needs.

const SOURCE: &str = include_str!("support.cu");

struct Piece {
    name: &'static str,
    needs: Vec<&'static str>,
    text: &'static str,
    is_used: bool,
}

/// Each piece comes after those that it needs.
pub struct Support(Vec<Piece>);

impl Support {
    pub fn new() -> Self {
        let pieces = SOURCE.split("// @ ").filter_map(|piece| {
            let (head, text) = piece.split_once('\n')?;
            let mut words = head.split_whitespace();
            Some(Piece { name: words.next()?, needs: words.collect(), text: text.trim_end(), is_used: false })
        });
        Self(pieces.collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|piece| piece.name)
    }

    /// Has the piece written, and gives its name back.
    pub fn get(&mut self, name: &'static str) -> &'static str {
        self.0.iter_mut().find(|piece| piece.name == name).expect("support.cu has the piece").is_used = true;
        name
    }

    pub fn write(mut self, out: &mut String) {
        for index in (0..self.0.len()).rev() {
            if self.0[index].is_used {
                std::mem::take(&mut self.0[index].needs).into_iter().for_each(|name| _ = self.get(name));
            }
        }
        out.extend(self.0.iter().filter(|piece| piece.is_used).flat_map(|piece| ["\n", piece.text, "\n"]));
    }
}
