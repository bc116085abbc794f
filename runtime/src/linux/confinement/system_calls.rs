//! The system calls that a worker may make, and the seccomp filter that refuses all others.

use std::io;

use libc::c_long;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch, sock_filter,
};

use self::When::{Always, Argument};

enum When {
    Always,
    /// The bits `mask` of the argument at `index` have one of these values.
    Argument {
        index: u8,
        mask: i32,
        one_of: &'static [i32],
    },
}

const WHOLE: i32 = !0;
/// Stands for the worker's process id until the filter is installed. No id is this large.
const ITSELF: i32 = 0x7fff_c0de;

/// Copies one unused register to another. The kernel would otherwise try the filter on each of its system calls, to
/// cache the answers, which takes longer than a worker ever spends in the filter. It gives up at this instruction.
const NO_CACHE: sock_filter = sock_filter { code: (libc::BPF_MISC | libc::BPF_TAX) as u16, jt: 0, jf: 0, k: 0 };

const ALLOWED: &[(c_long, When)] = &[
    // The socket to the host is the only descriptor, and no call here makes or receives another.
    (libc::SYS_read, Always),
    (libc::SYS_write, Always),
    (libc::SYS_recvfrom, Always),
    (libc::SYS_sendto, Always),
    (libc::SYS_close, Always),
    // `RLIMIT_DATA` counts neither shared mappings nor those that grow like a stack.
    (libc::SYS_mmap, Argument { index: 3, mask: libc::MAP_TYPE | libc::MAP_GROWSDOWN, one_of: &[libc::MAP_PRIVATE] }),
    (libc::SYS_munmap, Always),
    (libc::SYS_mprotect, Always),
    (libc::SYS_pkey_mprotect, Always), // V8 guards compiled code with a protection key, where the CPU has them.
    (libc::SYS_mremap, Always),        // `realloc` of a large block
    (libc::SYS_brk, Always),
    // V8 gives pages back, and marks each new mapping.
    (
        libc::SYS_madvise,
        Argument { index: 2, mask: WHOLE, one_of: &[libc::MADV_DONTNEED, libc::MADV_FREE, libc::MADV_DONTFORK] },
    ),
    // Even with one thread, `pthread_once` wakes its waiters.
    (
        libc::SYS_futex,
        Argument {
            index: 1,
            mask: libc::FUTEX_CMD_MASK,
            one_of: &[libc::FUTEX_WAKE, libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET],
        },
    ),
    // For machines whose clock cannot be read without the kernel.
    (libc::SYS_clock_gettime, Always),
    (libc::SYS_gettimeofday, Always),
    (libc::SYS_getrandom, Always), // the keys of Rust's hash maps
    // `abort` unblocks SIGABRT and raises it, which is how a worker learns that an allocation failed.
    (libc::SYS_getpid, Always),
    (libc::SYS_gettid, Always),
    (libc::SYS_tgkill, Argument { index: 0, mask: WHOLE, one_of: &[ITSELF] }),
    (libc::SYS_rt_sigprocmask, Always),
    (libc::SYS_rt_sigaction, Always), // Rust's handler of SIGSEGV removes itself, so that the fault is fatal.
    (libc::SYS_rt_sigreturn, Always),
    (libc::SYS_restart_syscall, Always), // the kernel, after the process was stopped and continued
    (libc::SYS_exit_group, Always),
];

impl When {
    /// Any one rule lets the call through, and so does an empty list.
    fn rules(&self) -> Result<Vec<SeccompRule>, BackendError> {
        let &Argument { index, mask, one_of } = self else { return Ok(Vec::new()) };
        let bits = |value: i32| u64::from(value.cast_unsigned());
        let rule = |&value| {
            let comparison = SeccompCmpOp::MaskedEq(bits(mask));
            SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, bits(value))?])
        };
        one_of.iter().map(rule).collect()
    }
}

pub(super) struct Filter(BpfProgram);

impl Filter {
    /// Nothing, if the kernel has no seccomp filters or seccompiler does not know the processor.
    pub fn compile() -> io::Result<Option<Self>> {
        let Some(processor) = TargetArch::try_from(std::env::consts::ARCH).ok().filter(|_| kernel_has_filters()) else {
            return Ok(None);
        };
        let compile = || {
            let rules = ALLOWED.iter().map(|(call, when)| Ok((*call, when.rules()?)));
            // An error rather than death: ICU and glibc look for files, and do without them.
            let refuse = SeccompAction::Errno(libc::EPERM.cast_unsigned());
            SeccompFilter::new(rules.collect::<Result<_, BackendError>>()?, refuse, SeccompAction::Allow, processor)?
                .try_into()
        };
        Ok(Some(Self(compile().map_err(|error: BackendError| io::Error::other(error))?)))
    }

    pub fn install(&self) -> io::Result<()> {
        let mut program = [&[NO_CACHE], &self.0[..]].concat();
        for instruction in program.iter_mut().filter(|instruction| instruction.k == ITSELF.cast_unsigned()) {
            instruction.k = std::process::id();
        }
        seccompiler::apply_filter(&program).map_err(io::Error::other)
    }
}

/// Offers a filter at the null address, which only a kernel that has filters goes on to read. gVisor has them, but
/// does not answer `SECCOMP_GET_ACTION_AVAIL`.
fn kernel_has_filters() -> bool {
    let program = std::ptr::null::<libc::sock_fprog>();
    // SAFETY: the kernel checks the address, so the call fails and installs nothing.
    let status = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, program) };
    status < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT)
}
