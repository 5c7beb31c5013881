//! Fills a ring with copies of its first group, which is much of the cost of a fresh process.

/// More threads than this gain nothing, since memory is then the limit.
#[cfg(target_arch = "x86_64")]
const MOST_THREADS: usize = 4;

/// `group` is a multiple of 16 bytes, and `ring` is so aligned and a whole number of groups.
///
/// The stores bypass the caches. Plain ones would leave copies in the other cores' caches, where
/// the timed core's reads never push them out.
#[cfg(target_arch = "x86_64")]
pub fn repeat_start(ring: &mut [u8], group: usize) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    // SAFETY: any bytes are a valid vector.
    let (before, vectors, _) = unsafe { ring.align_to_mut::<__m128i>() };
    assert!(before.is_empty() && group.is_multiple_of(size_of::<__m128i>()));
    let (first, rest) = vectors.split_at_mut(group / size_of::<__m128i>());
    let fill = |share: &mut [__m128i]| {
        for copy in share.chunks_exact_mut(first.len()) {
            // SAFETY: `to` is an aligned, exclusive reference, and the fence below follows.
            copy.iter_mut()
                .zip(&*first)
                .for_each(|(to, from)| unsafe { _mm_stream_si128(to, *from) });
        }
        // SAFETY: every x86-64 processor has SSE.
        unsafe { _mm_sfence() };
    };
    let threads = crate::os::cpuinfo::usable_cores().min(MOST_THREADS);
    let groups_each = (rest.len() / first.len()).div_ceil(threads).max(1);
    crate::os::parallel::map(rest.chunks_mut(groups_each * first.len()), fill);
}

#[cfg(not(target_arch = "x86_64"))]
pub fn repeat_start(ring: &mut [u8], group: usize) {
    (group..ring.len()).step_by(group).for_each(|start| ring.copy_within(..group, start));
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_group_is_the_first() {
        #[repr(align(16))]
        struct Aligned([u8; 32 * 7]);
        for groups in [1, 2, 7] {
            let mut ring = Aligned(std::array::from_fn(|index| index as u8));
            super::repeat_start(&mut ring.0[..32 * groups], 32);
            assert!(
                ring.0[..32 * groups]
                    .iter()
                    .enumerate()
                    .all(|(at, &byte)| byte as usize == at % 32)
            );
        }
    }
}
