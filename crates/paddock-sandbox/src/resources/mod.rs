//! What a tree uses of the machine, and the means to hold it to a ceiling.

mod census;
mod cgroup;
mod halt;
mod machine;

pub use self::census::{Census, Member};
pub use self::cgroup::Cgroup;
pub use self::halt::Halt;
pub use self::machine::{Load, Memory, max_tasks, put_last};
