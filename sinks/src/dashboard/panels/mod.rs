//! The parts of the screen around the table. Each gives its rows with the most important first.

mod card;
mod details;
mod footer;
mod header;
mod limits;
mod notices;

pub use card::card;
pub use details::{StepRows, details};
pub use footer::footer;
pub use header::header;
pub use limits::limits;
pub use notices::{advice, notices};
