//! What becomes of maps, by the launches that a run makes and the traffic that the simulator counts.

use crate::harness::{Run, check};

const SIZES: [i64; 2] = [40, 64];
const ELEMENTS: u64 = 40 * 64;

/// How many elements a run loaded, stored, and updated atomically.
fn elements(run: &Run) -> [u64; 3] {
    [run.traffic.loads, run.traffic.stores, run.traffic.atomics].map(|volume| volume.bytes / 8)
}

#[test]
fn a_chain_of_maps_reads_each_input_once_and_stores_no_temporary() {
    let text = "
        A = argument(M, N); B = argument(M, N); C = argument(M, N)
        S = transient(M, N); T = transient(M, N); U = transient(M, N)
        for i, j in parallel[0:M, 0:N]: S[i, j] = A[i, j] * B[i, j]
        for i, j in parallel[0:M, 0:N]:
            if S[i, j] < 9: T[i, j] = A[i, j]
            else:
                T[i, j] = S[i, j]
                T[i, j] += 1
        for i, j in parallel[0:M, 0:N]: U[i, j] = T[i, j] + S[i, j]
        for i, j in parallel[0:M, 0:N]: C[i, j] = U[i, j] - A[i, j]
        for i, j in parallel[0:M, 0:N]: A[i, j] = U[i, j] * 2
        for i, j in parallel[0:M, 0:N]: A[i, j] = A[i, j] + C[i, j]";
    let run = check(text, SIZES);
    assert_eq!((run.threads.len(), elements(&run)), (1, [2 * ELEMENTS, 2 * ELEMENTS, 0]));
}

#[test]
fn a_stencil_of_a_stencil_is_one_kernel() {
    let text = "
        A = argument(N + 2); B = argument(N); T = transient(N + 1)
        for i in parallel[0:N + 1]: T[i] = A[i + 1] - A[i]
        for i in parallel[0:N]: B[i] = T[i + 1] * T[i]";
    let run = check(text, SIZES);
    assert_eq!((run.threads.len(), elements(&run)), (1, [3 * 64, 64, 0]));
}

#[test]
fn a_stencil_in_place_keeps_its_temporary() {
    let text = "
        A = argument(N); T = transient(N - 2)
        for i in parallel[0:N - 2]: T[i] = A[i] + A[i + 2]
        for i in parallel[0:N - 2]: A[i + 1] = T[i]";
    assert_eq!(check(text, SIZES).threads.len(), 2);
}

#[test]
fn threads_run_along_the_contiguous_axis_whatever_the_order_of_the_maps() {
    let text = "
        A = argument(M + 1, N + 4); B = argument(M, N)
        for j in parallel[0:N]:
            for i in parallel[0:M]: B[i, j] = A[i + 1, j + 4] + i";
    let run = check(text, SIZES);
    assert_eq!([run.traffic.loads.sectors, run.traffic.stores.sectors], [ELEMENTS / 4; 2]);
}

#[test]
fn threads_grow_with_each_nested_map() {
    let text = "
        A = argument(M, N); u = argument(M)
        for i in parallel[0:M]:
            s = u[i] * u[i] + 1
            u[i] = s
            for j in parallel[0:N]: A[i, j] = s + j";
    let [small, large] = [[3, 512], [3, 2048]].map(|sizes| check(text, sizes).threads.into_iter().max().unwrap());
    assert_eq!(4 * small, large);
}

#[test]
fn a_sum_makes_one_atomic_for_a_block() {
    let text = "
        A = argument(M, N); z = argument(1); T = transient(M, N)
        for i, j in parallel[0:M, 0:N]: T[i, j] = A[i, j] * A[i, j] + 1
        for i, j in parallel[0:M, 0:N]: z[0] += T[i, j]";
    assert_eq!(elements(&check(text, [100, 90])), [9000, 0, 9000_u64.div_ceil(16 * 256)]);
}

#[test]
fn sums_of_rows_and_of_columns_both_coalesce() {
    for (update, outputs) in [("u[i]", 40), ("v[j]", 64)] {
        let text = format!(
            "A = argument(M, N); u = argument(M); v = argument(N)
for i, j in parallel[0:M, 0:N]: {update} += A[i, j] * A[i, j] + 1"
        );
        let run = check(&text, SIZES);
        assert_eq!((run.traffic.loads.sectors, elements(&run)), (ELEMENTS / 4, [ELEMENTS, 0, outputs]));
    }
}

#[test]
fn a_small_histogram_collects_in_shared_memory_and_a_large_one_is_right_too() {
    let text = "
        x = argument(N); bins = argument(M)
        for i in parallel[0:N]: bins[Mod(x[i] * 97 + i, M)] += 1";
    assert_eq!(elements(&check(text, [7, 3000]))[2], 7);
    assert_eq!(elements(&check(text, [1500, 3000]))[2], 3000);
}

#[test]
fn a_product_written_as_a_map_is_tiled() {
    let text = "
        A = argument(M, N); B = argument(N, M); C = argument(M, M)
        for i, j in parallel[0:M, 0:M]: C[i, j] = 0
        for i, j, k in parallel[0:M, 0:M, 0:N]: C[i, j] += A[i, k] * B[k, j]";
    let run = check(text, SIZES);
    let [loaded, stored, atomics] = elements(&run);
    assert!(loaded <= 4 * ELEMENTS && (run.threads.len(), stored, atomics) == (1, 40 * 40, 0), "{:?}", run.traffic);
}

#[test]
fn sequential_scalar_work_is_one_launch() {
    let text = "
        v = argument(N); z = argument(1)
        z[0] = 0
        for i in range(1, N):
            if v[i - 1] > 5: v[i] = v[i] + v[i - 1]
            else: z[0] += 1";
    assert_eq!(check(text, SIZES).threads, [1]);
}

#[test]
fn independent_loops_become_parallel_and_a_sweep_moves_into_its_map() {
    let text = "
        A = argument(M, N); B = argument(M, N)
        for i in range(0, M):
            for j in range(0, N): B[i, j] = A[i, j] + i
        for i in range(1, M):
            for j in parallel[0:N]: A[i, j] = A[i - 1, j] + B[i, j]";
    let threads = check(text, SIZES).threads;
    assert!(threads.len() == 2 && threads[0] >= ELEMENTS / 2, "{threads:?}");
}

#[test]
fn a_time_loop_stays_on_the_host_and_stops_by_data() {
    let text = "
        u = argument(N); v = argument(N); z = argument(1)
        z[0] = 0
        while z[0] < 3:
            for i in parallel[1:N]: v[i] = u[i - 1]
            for i in parallel[1:N]: u[i] = v[i - 1]
            z[0] += 1";
    assert_eq!(check(text, SIZES).threads.len(), 1 + 3 * 3);
}

#[test]
fn a_private_array_of_symbolic_size_coalesces() {
    let text = "
        A = argument(M, N)
        for j in device[0:N]:
            T = transient(M)
            T[0] = 1
            for i in range(1, M): T[i] = T[i - 1] + A[i, j]
            for i in range(0, M): A[i, j] = T[M - 1 - i]";
    let run = check(text, SIZES);
    assert_eq!(run.traffic.stores.sectors, run.traffic.stores.bytes / 32);
}

#[test]
fn thread_block_maps_share_tiles_behind_barriers() {
    let text = "
        A = argument(M, N); u = argument(M)
        for i in device[0:M]:
            row = shared(N); scale = shared(1)
            scale[0] = i + 1
            u[i] += 1
            for j in parallel[0:N]: row[j] = A[i, j]
            for t in threads[0:N]: A[i, t] = row[N - 1 - t] * scale[0]
            for t in threads[0:3]: u[i] += row[t]";
    let run = check(text, [5, 48]);
    assert_eq!((&run.threads[..], elements(&run)[..2].to_vec()), (&[5 * 48][..], vec![5 * 48; 2]));
}

#[test]
fn short_axes_share_a_warp_and_a_long_one_outgrows_the_grid() {
    let text = "
        A = argument(N, 3, 2)
        for i, j, k in parallel[0:N, 0:3, 0:2]: A[i, j, k] = i + j * k";
    assert_eq!(check(text, [1, 128]).threads, [3 * 256]);
    let text = "
        v = argument(N)
        for i, j in device[0:N, 0:2]:
            for t in threads[0:1]:
                if j == 1: v[i] = i";
    assert_eq!(check(text, [1, 65540]).threads, [2 * 65535]);
}

#[test]
fn empty_ranges_do_nothing() {
    let text = "
        A = argument(M, N); z = argument(1)
        for i, j in parallel[3:M, 3:N]: A[i, j] = 0
        for i, j in parallel[3:M, 3:N]: z[0] += A[i, j]
        for i, j in parallel[3:M, 3:N]: z[0] += A[i, j] * 2 + 1
        for t in range(3, N): z[0] = z[0] * 2";
    assert_eq!(elements(&check(text, [1, 2]))[2], 0);
}
