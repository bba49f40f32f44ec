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
mod names;
mod recognise;
mod redacted;
mod scan;
mod shapes;
#[cfg(test)]
mod tests;

pub use excerpt::{Caution, Excerpt};
pub use known::{Secrets, quote};
pub use mask::{mask_document, mask_tree};
pub use names::{is_secret_name, is_variable_name, variable_reference};
pub use recognise::{credentials_in, is_credential_text, is_stray_credential, secret_variable, secrets_in};
pub use redacted::{MASK, Redacted};
pub use shapes::{is_token, looks_secret};
