//! System V shared memory, semaphores and queues: a session may use only those that it made.

use std::collections::HashSet;

use paddock_base::Trace;
use paddock_policy::Action;
use paddock_sys::Errno;
use paddock_sys::process::{Ipc, ipc_exists, ipc_get, ipc_remove, is_own_removed_memory};

use super::{Broker, Call, Outcome, Reply};

pub type Objects = HashSet<(Ipc, i32)>;

pub fn get(call: &Call, kind: Ipc, size: u64, flags: i32) -> Outcome {
    let key = call.int(0);
    let mut objects = call.broker.ipc.lock();
    if key == libc::IPC_PRIVATE || flags & libc::IPC_CREAT != 0 {
        match ipc_get(kind, key, size, flags | libc::IPC_EXCL) {
            Err(Errno::EXIST) if flags & libc::IPC_EXCL == 0 => {}
            made => {
                objects.insert((kind, made?));
                return Ok(Reply::Value(made?.into()));
            }
        }
    }
    match ipc_get(kind, key, size, flags & !libc::IPC_CREAT)? {
        id if objects.contains(&(kind, id)) => Ok(Reply::Value(id.into())),
        _ => refuse(call),
    }
}

/// The object's id is in a register, and ids are not reused until they wrap.
pub fn operate(call: &Call, kind: Ipc) -> Outcome {
    let is_own = call.broker.ipc.lock().contains(&(kind, call.int(0)));
    // Removed memory can still be attached while anybody has it, which X11 clients rely on.
    if is_own || kind == Ipc::Memory && is_own_removed_memory(call.int(0)) {
        Ok(Reply::Continue)
    } else if ipc_exists(kind, call.int(0)) {
        refuse(call)
    } else {
        // A database looks for the memory of its last run.
        Err(Errno::INVAL.into())
    }
}

pub fn control(call: &Call, kind: Ipc, command: i32) -> Outcome {
    let reply = operate(call, kind)?;
    // The kernel may give that id to another program's object.
    if command == libc::IPC_RMID {
        call.broker.ipc.lock().remove(&(kind, call.int(0)));
    }
    Ok(reply)
}

impl Broker {
    /// Removes the objects that killed programs have left, which no later session could use or remove.
    pub fn remove_ipc_objects(&self) {
        for (kind, id) in self.ipc.lock().drain() {
            ipc_remove(kind, id).or_trace("removing a System V object");
        }
    }
}

fn refuse(call: &Call) -> Outcome {
    let operation = "System V memory, semaphores or queues that the session did not make".into();
    call.refuse(&Action::Privileged { operation }, Errno::ACCESS)
}
