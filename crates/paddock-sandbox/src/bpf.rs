//! A small compiler from rules per syscall to a classic BPF program.

use libc::sock_filter as Instruction;
use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

#[cfg(target_arch = "x86_64")]
const NATIVE_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const NATIVE_ARCH: u32 = 0xc000_00b7;

/// Offsets in `struct seccomp_data`, on a little-endian machine.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGS: u32 = 16;

/// What the filter does with a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    Trap,
    /// Returns this `errno`, or success if it is 0, without performing the call.
    Fail(i32),
}

/// A test of one argument. All but `Null` look at its low 32 bits, as the kernel does for an `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Is(u32, u32),
    /// The bits under a mask have this value.
    Masked(u32, u32, u32),
    Null(u32),
}

/// The first case whose tests all hold decides, else `otherwise`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub cases: &'static [(&'static [Test], Outcome)],
    pub otherwise: Outcome,
}

/// Compiles rules, sorted by syscall number. Calls without one pass up to `last_known`; later
/// ones, and all calls of other ABIs, get `ENOSYS`.
pub fn compile(rules: &[(u32, Rule)], last_known: u32) -> Vec<Instruction> {
    let always = |otherwise| Rule { cases: &[], otherwise };
    let mut ranges = vec![(0, always(Outcome::Pass))];
    for &(number, rule) in
        rules.iter().chain(&[(last_known + 1, always(Outcome::Fail(libc::ENOSYS)))])
    {
        ranges.pop_if(|(first, _)| *first == number);
        if ranges.last().is_none_or(|(_, last)| *last != rule) {
            ranges.push((number, rule));
        }
        ranges.extend((number <= last_known).then_some((number + 1, always(Outcome::Pass))));
    }

    let mut program = vec![
        load(ARCH),
        jump(BPF_JEQ, NATIVE_ARCH, 1, 0),
        finish(Outcome::Fail(libc::ENOSYS)),
        load(NUMBER),
    ];
    program.extend(search(&ranges));
    program
}

/// A binary search. The kernel runs the program for every syscall number when it is installed.
fn search(ranges: &[(u32, Rule)]) -> Vec<Instruction> {
    if let [(_, rule)] = ranges {
        let cases = rule.cases.iter().flat_map(|(tests, outcome)| case(tests, *outcome));
        return cases.chain([finish(rule.otherwise)]).collect();
    }
    let (lower, upper) = ranges.split_at(ranges.len() / 2);
    let low = search(lower);
    let pivot = upper[0].0;
    let mut code = match u8::try_from(low.len()) {
        Ok(skip) => vec![jump(BPF_JGE, pivot, skip, 0)],
        Err(_) => vec![jump(BPF_JGE, pivot, 0, 1), jump(BPF_JA, low.len() as u32, 0, 0)],
    };
    code.extend(low);
    code.extend(search(upper));
    code
}

/// Built backwards, so that each test knows how far a miss must jump.
fn case(tests: &[Test], outcome: Outcome) -> Vec<Instruction> {
    let mut code = vec![finish(outcome)];
    let mut require = |offset: u32, mask: Option<u32>, value: u32| {
        code.push(jump(BPF_JEQ, value, 0, code.len() as u8));
        code.extend(mask.map(|mask| statement(BPF_ALU | BPF_AND, mask)));
        code.push(load(offset));
    };
    for test in tests {
        match *test {
            Test::Is(arg, value) => require(ARGS + 8 * arg, None, value),
            Test::Masked(arg, mask, value) => require(ARGS + 8 * arg, Some(mask), value),
            Test::Null(arg) => {
                [0, 4].into_iter().for_each(|half| require(ARGS + 8 * arg + half, None, 0))
            }
        }
    }
    code.reverse();
    code
}

fn finish(outcome: Outcome) -> Instruction {
    statement(
        BPF_RET,
        match outcome {
            Outcome::Pass => libc::SECCOMP_RET_ALLOW,
            Outcome::Trap => libc::SECCOMP_RET_USER_NOTIF,
            Outcome::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
        },
    )
}

fn load(offset: u32) -> Instruction {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn jump(test: u32, k: u32, jt: u8, jf: u8) -> Instruction {
    Instruction { code: (BPF_JMP | test) as u16, jt, jf, k }
}

fn statement(code: u32, k: u32) -> Instruction {
    Instruction { code: code as u16, jt: 0, jf: 0, k }
}
