//! A cursor over the whitespace-separated tokens of a line.

/// The unread text. Lines end in LF, CRLF or CR.
#[derive(Clone, Copy)]
pub(in crate::io) struct Cursor<'a>(pub(in crate::io) &'a [u8]);

impl<'a> Cursor<'a> {
    /// Skips spaces and tabs, and returns the next byte, or `None` at the end of the line.
    #[inline(always)]
    pub(in crate::io) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.0 {
                // The common case comes first: the cursor is at a token.
                [byte, ..] if byte > b' ' => return Some(byte),
                [b' ' | b'\t', ref rest @ ..] => self.0 = rest,
                [] | [b'\n' | b'\r', ..] => return None,
                [byte, ..] => return Some(byte),
            }
        }
    }

    /// Whether the rest of the line is blank or a `%` comment.
    #[inline(always)]
    pub(in crate::io) fn is_at_line_end(&mut self) -> bool {
        self.peek().is_none_or(|byte| byte == b'%')
    }

    /// Consumes the next token, which is empty at the end of the line.
    #[inline(always)]
    pub(in crate::io) fn next_token(&mut self) -> &'a [u8] {
        self.peek();
        let len = self.0.iter().position(|&byte| is_delimiter(byte)).unwrap_or(self.0.len());
        self.0.split_off(..len).unwrap_or_default()
    }

    /// The rest of the line, without its terminator and without consuming it.
    pub(in crate::io) fn peek_line(self) -> &'a [u8] {
        &self.0[..memchr::memchr2(b'\n', b'\r', self.0).unwrap_or(self.0.len())]
    }

    /// Consumes `len` bytes if a token ends there, and returns whether one does.
    #[inline(always)]
    pub(super) fn try_skip_token(&mut self, len: usize) -> bool {
        self.0 = match self.0[len..] {
            [b' ', ref rest @ ..] => rest,
            [byte, ..] if !is_delimiter(byte) => return false,
            ref rest => rest,
        };
        true
    }

    #[inline(always)]
    pub(super) fn skip_line(&mut self) {
        self.0 = match self.0 {
            [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] => rest,
            _ => {
                let rest = &self.0[self.peek_line().len()..];
                rest.strip_prefix(b"\r\n").unwrap_or_else(|| rest.get(1..).unwrap_or_default())
            }
        };
    }
}

#[inline(always)]
fn is_delimiter(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// Escapes, truncates and quotes `token` for an error message.
pub(in crate::io) fn quote_token(token: &[u8]) -> String {
    const MAX_LEN: usize = 40;
    let ellipsis = if token.len() > MAX_LEN { "..." } else { "" };
    format!("{:?}{ellipsis}", String::from_utf8_lossy(&token[..token.len().min(MAX_LEN)]))
}
