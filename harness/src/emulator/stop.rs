//! Why code was not run to its end.

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// The code is at fault.
    Fault(String),
    /// The code does not end.
    Hang(String),
    /// The emulator lacks something, which says nothing about the code.
    Unmodelled(String),
}

/// The box keeps the result of every instruction in one register.
pub type Done<T = ()> = Result<T, Box<Stop>>;

impl Stop {
    #[cold]
    pub fn fault<T>(what: String) -> Done<T> {
        Err(Box::new(Self::Fault(what)))
    }

    #[cold]
    pub fn no_model<T>(what: &str) -> Done<T> {
        Err(Box::new(Self::Unmodelled(format!("there is no model of {what}"))))
    }

    /// Adds words to the end of its message.
    pub fn and(mut self: Box<Self>, words: &str) -> Box<Self> {
        let (Self::Fault(text) | Self::Hang(text) | Self::Unmodelled(text)) = &mut *self;
        text.push_str(words);
        self
    }
}
