//! Colours and attributes, as `CSI … m` sets them.

use std::fmt;

use super::parser::{number, numbers};

#[derive(Clone, Copy, PartialEq)]
pub struct Pen {
    /// Of the text, its background and its underline.
    colours: [Colour; 3],
    /// One bit for each entry of [`FLAGS`].
    flags: u8,
    /// The style, as in `4:3` for a curly line.
    underline: u8,
    /// The number of a hyperlink, or zero.
    pub link: u16,
}

#[derive(Clone, Copy, PartialEq)]
enum Colour {
    Default,
    /// A code such as 31. Terminals can show it differently from the same index.
    Code(u8),
    Indexed(u8),
    Rgb(u8, u8, u8),
}

/// The codes that set and clear bold, faint, italic, blink, inverse, conceal, strike and overline.
const FLAGS: [(u16, u16); 8] =
    [(1, 22), (2, 22), (3, 23), (5, 25), (7, 27), (8, 28), (9, 29), (53, 55)];

impl Pen {
    pub const PLAIN: Self = Self { colours: [Colour::Default; 3], flags: 0, underline: 0, link: 0 };

    pub fn background(self) -> Self {
        Self { colours: [Colour::Default, self.colours[1], Colour::Default], ..Self::PLAIN }
    }

    pub fn apply(&mut self, parameters: &[u8]) {
        let mut fields = parameters.split(|&byte| byte == b';');
        while let Some(field) = fields.next() {
            let parts = || numbers(field, b':').skip(1);
            match number(field) {
                0 => *self = Self { link: self.link, ..Self::PLAIN },
                4 => self.underline = parts().next().unwrap_or(1).min(5) as u8,
                21 => self.underline = 2,
                24 => self.underline = 0,
                code @ (30..=37 | 90..=97) => self.colours[0] = Colour::Code(code as u8),
                code @ (40..=47 | 100..=107) => self.colours[1] = Colour::Code(code as u8),
                code @ (39 | 49 | 59) => self.colours[usize::from(code / 10 - 3)] = Colour::Default,
                code @ (38 | 48 | 58) => {
                    let colour = match field.iter().filter(|&&byte| byte == b':').count() {
                        0 => Colour::read(fields.by_ref().map(number)),
                        // `38:2::r:g:b` has a colour space in second place.
                        5.. => Colour::read(parts().take(1).chain(parts().skip(2))),
                        _ => Colour::read(parts()),
                    };
                    let place = &mut self.colours[usize::from(code / 10 - 3)];
                    *place = colour.unwrap_or(*place);
                }
                code => {
                    for (bit, (set, clear)) in FLAGS.into_iter().enumerate() {
                        self.flags |= u8::from(code == set) << bit;
                        self.flags &= !(u8::from(code == clear) << bit);
                    }
                }
            }
        }
    }
}

impl Colour {
    fn read(numbers: impl Iterator<Item = u16>) -> Option<Self> {
        let mut bytes = numbers.map_while(|n| u8::try_from(n).ok());
        match bytes.next()? {
            2 => Some(Self::Rgb(bytes.next()?, bytes.next()?, bytes.next()?)),
            5 => Some(Self::Indexed(bytes.next()?)),
            _ => None,
        }
    }
}

/// The sequence that selects this pen, whatever came before. It leaves out the link.
impl fmt::Display for Pen {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("\x1b[0")?;
        for (bit, (set, _)) in FLAGS.into_iter().enumerate() {
            if self.flags & (1 << bit) != 0 {
                write!(out, ";{set}")?;
            }
        }
        match self.underline {
            0 => {}
            1 => out.write_str(";4")?,
            style => write!(out, ";4:{style}")?,
        }
        for (colour, lead) in self.colours.into_iter().zip([38, 48, 58]) {
            match colour {
                Colour::Default => {}
                Colour::Code(code) => write!(out, ";{code}")?,
                Colour::Indexed(index) => write!(out, ";{lead};5;{index}")?,
                Colour::Rgb(r, g, b) => write!(out, ";{lead};2;{r};{g};{b}")?,
            }
        }
        out.write_str("m")
    }
}
