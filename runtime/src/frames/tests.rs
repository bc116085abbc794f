use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use proptest::{collection::vec, option, prelude::*, sample::Index, test_runner::RngSeed};
use tokio_util::{bytes::BytesMut, codec::Decoder};

use super::*;
use crate::protocol::*;

const LIMIT: usize = 1 << 16;

thread_local!(static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) });

struct Measuring;

// SAFETY: the system's allocator does the work, and the counter does not allocate.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

/// Reads as the host does. Gives the messages, whether the stream ended well, and the largest allocation.
fn receive(chunks: &[&[u8]], limit: usize) -> (Vec<FromWorker>, io::Result<()>, usize) {
    let (mut splitter, mut buffer, mut messages) = (splitter(limit), BytesMut::new(), Vec::new());
    LARGEST_ALLOCATION.set(0);
    let outcome = chunks.iter().try_for_each(|chunk| {
        buffer.extend_from_slice(chunk);
        while let Some(frame) = splitter.decode(&mut buffer)? {
            messages.push(decode(&frame)?);
        }
        Ok(())
    });
    (messages, outcome, LARGEST_ALLOCATION.get())
}

fn split<'a>(bytes: &'a [u8], cuts: &[Index]) -> Vec<&'a [u8]> {
    let mut edges: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len() + 1)).chain([0, bytes.len()]).collect();
    edges.sort_unstable();
    edges.windows(2).map(|edge| &bytes[edge[0]..edge[1]]).collect()
}

fn stream(messages: &[impl Serialize]) -> Vec<u8> {
    messages.iter().flat_map(encoded).collect()
}

fn clipped() -> impl Strategy<Value = Clipped> {
    any::<(String, usize)>().prop_map(|(text, total_bytes)| Clipped { text, total_bytes })
}

fn readings() -> impl Strategy<Value = Vec<ClockReading>> {
    vec(any::<(i64, u32)>().prop_map(|(millis, times)| ClockReading { millis, times }), 0..8)
}

fn from_worker() -> impl Strategy<Value = FromWorker> {
    let method = prop_oneof![
        any::<String>().prop_map(|tool| Method::Call { tool }),
        any::<Option<u32>>().prop_map(|limit| Method::Search { limit }),
        any::<f64>().prop_map(|ms| Method::Sleep { ms }),
        Just(Method::Yield),
    ];
    let request = (any::<(u32, String)>(), method).prop_map(|((id, payload), method)| Request {
        id,
        method,
        payload,
        position: None,
    });
    let failure = (any::<bool>(), clipped()).prop_map(|(from_request, message)| CellFailure {
        kind: FailureKind::Uncaught,
        reason: FailureReason::Exception,
        from_request,
        message,
    });
    let ending = prop_oneof![clipped().prop_map(Ending::Completed), failure.prop_map(Ending::Failed)];
    prop_oneof![
        readings().prop_map(FromWorker::Clock),
        clipped().prop_map(FromWorker::Output),
        (vec(any::<u32>(), 0..8), vec(request, 0..8), option::of(ending))
            .prop_map(|(cancelled, requests, ending)| FromWorker::Turn(Turn { cancelled, requests, ending })),
        Just(FromWorker::OutOfMemory),
        any::<String>().prop_map(FromWorker::Crashed),
    ]
}

fn to_worker() -> impl Strategy<Value = ToWorker> {
    let start = (any::<(String, [u32; 4], [usize; 3])>(), readings()).prop_map(|((source, seed, sizes), clock)| {
        let [max_in_flight, output_bytes, data_bytes] = sizes;
        Start {
            source,
            seed,
            clock,
            limits: CellLimits { max_in_flight, output_bytes, data_bytes },
            mode: StartMode::Live,
        }
    });
    prop_oneof![
        start.prop_map(ToWorker::Start),
        any::<(u32, String)>().prop_map(|(id, json)| ToWorker::Resolve { id, json }),
        any::<(u32, String, String)>().prop_map(|(id, code, message)| ToWorker::Reject { id, code, message }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_workers_messages_survive_any_split(sent in vec(from_worker(), 0..6), cuts in vec(any::<Index>(), 0..200)) {
        let (received, outcome, _) = receive(&split(&stream(&sent), &cuts), LIMIT);
        prop_assert!(outcome.is_ok());
        prop_assert_eq!(received, sent);
    }

    #[test]
    fn the_hosts_messages_survive_any_split(sent in vec(to_worker(), 0..6), cuts in vec(any::<Index>(), 0..50)) {
        let bytes = stream(&sent);
        let nothing: Box<dyn Read> = Box::new(io::empty());
        let mut reader = split(&bytes, &cuts).into_iter().fold(nothing, |before, chunk| Box::new(before.chain(chunk)));
        for message in sent {
            prop_assert_eq!(read::<ToWorker>(&mut reader)?, message);
        }
        prop_assert!(read::<ToWorker>(&mut reader).is_err());
    }

    #[test]
    fn a_cut_stream_gives_only_its_whole_messages(sent in vec(from_worker(), 1..6), cut in any::<Index>()) {
        let bytes = stream(&sent);
        let kept = cut.index(bytes.len());
        let whole = (1..sent.len()).take_while(|&count| stream(&sent[..count]).len() <= kept).count();
        prop_assert_eq!(&receive(&[&bytes[..kept]], LIMIT).0, &sent[..whole]);
    }

    #[test]
    fn a_cut_or_padded_message_is_refused(message in from_worker(), cut in any::<Index>(), extra in any::<u8>()) {
        let body = &encoded(&message)[HEADER_BYTES..];
        let padded = [body, &[extra]].concat();
        prop_assert!(decode::<FromWorker>(&body[..cut.index(body.len())]).is_err());
        prop_assert!(decode::<FromWorker>(&padded).is_err());
    }

    #[test]
    fn damaged_bytes_stay_within_the_limit(sent in vec(from_worker(), 1..4), damage in vec(any::<(Index, u8)>(), 1..8)) {
        let mut bytes = stream(&sent);
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        // The buffer grows by doubling.
        prop_assert!(receive(&[&bytes], LIMIT).2 <= 2 * LIMIT);
    }

    #[test]
    fn random_bytes_stay_within_the_limit(kind in 0..6_u8, noise in vec(any::<u8>(), 0..512)) {
        let framed = [&(noise.len() as u32 + 1).to_be_bytes()[..], &[kind], &noise].concat();
        prop_assert!(receive(&[&noise], LIMIT).2 <= 2 * LIMIT);
        prop_assert!(receive(&[&framed], LIMIT).2 <= 2 * LIMIT);
    }

    #[test]
    fn a_long_frame_is_refused_by_its_header(length in LIMIT as u32 + 1..) {
        let (_, outcome, allocated) = receive(&[&length.to_be_bytes()], LIMIT);
        prop_assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::InvalidData);
        prop_assert!(allocated < 1024);
    }
}

#[test]
fn a_frame_full_of_tiny_items_is_refused_before_it_swells() {
    let limit = 2 << 20;
    let turn = |cancelled, requests| FromWorker::Turn(Turn { cancelled, requests, ending: None });
    for message in [
        turn(
            Vec::new(),
            vec![Request { id: 0, method: Method::Yield, payload: String::new(), position: None }; 100_000],
        ),
        turn(vec![0; 600_000], Vec::new()),
        FromWorker::Clock(vec![ClockReading { millis: 0, times: 0 }; 200_000]),
    ] {
        let (_, outcome, allocated) = receive(&[&encoded(&message)], limit);
        assert!(outcome.is_err() && allocated <= limit, "{allocated} bytes");
    }
}
