//! What counts as a secret, and all the masking that keeps one out of our output.
//!
//! | To show | Use |
//! |---|---|
//! | Text that we wrote | [`Secrets::mask`] |
//! | A user's tree of values, or TOML or shell text | [`mask_tree`] or [`mask_document`], and then [`Secrets::mask`] |
//! | A line of a file that may not even parse | [`Secrets::excerpt`] |
//! | Another program's message | [`quote`] |

mod excerpt;
mod known;
mod mask;
mod recognise;
mod redacted;
#[cfg(test)]
mod tests;

pub use excerpt::{Caution, Excerpt};
pub use known::{Secrets, quote};
pub use mask::{mask_document, mask_tree};
pub use recognise::{
    is_credential_text, is_secret_name, is_stray_credential, is_token, is_variable_name, looks_secret,
    secret_variable, secrets_in, variable_reference,
};
pub use redacted::Redacted;

pub const MASK: &str = "********";
