//! Loops of arithmetic and accumulation.

pub(crate) trait Summand: Copy + Default {
    fn plus(self, other: Self) -> Self;
}

impl Summand for i64 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
}

impl Summand for f64 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }
}

vectorised! {
    /// Replaces each of `left` with its combination with the same row of `right`.
    pub(crate) fn combine<T: Copy, F: Fn(T, T) -> T>(left: &mut [T], right: &[T], op: F) {
        left.iter_mut().zip(right).for_each(|(left, &right)| *left = op(*left, right));
    }

    pub(crate) fn zip_map<F: Fn(i64, i64) -> i64>(left: &[i64], right: &[i64], op: F) -> Vec<i64> {
        left.iter().zip(right).map(|(&left, &right)| op(left, right)).collect()
    }

    pub(crate) fn map<T: Copy, U, F: Fn(T) -> U>(values: &[T], op: F) -> Vec<U> {
        values.iter().map(|&value| op(value)).collect()
    }

    /// The table's entry for each code, or `u32::MAX` where it has none.
    pub(crate) fn look_up(codes: &[u32], table: &[u32]) -> Vec<u32> {
        codes.iter().map(|&code| table.get(code as usize).copied().unwrap_or(u32::MAX)).collect()
    }

    /// As [`scatter`], counting the rows and summing up to three columns. A pass costs about the
    /// same however many of the four it does.
    pub(crate) fn count_and_sum<T: Summand, const N: usize>(
        totals: &mut [(i64, [T; 3])],
        slots: &[u32],
        columns: [&[T]; N],
    ) {
        let Some(last) = totals.len().checked_sub(1) else { return };
        let totals = &mut totals[..=last];
        let columns = columns.map(|column| &column[..slots.len()]);
        for (row, &slot) in slots.iter().enumerate() {
            let (count, sums) = &mut totals[slot as usize & last];
            *count += 1;
            for (sum, column) in sums.iter_mut().zip(columns) {
                *sum = sum.plus(column[row]);
            }
        }
    }

    /// In several running totals, since the compiler may not reorder a sum of floats.
    pub(crate) fn sum<T: Summand>(values: &[T]) -> T {
        let (lines, rest) = values.as_chunks::<16>();
        let add = |totals: [T; 16], line: &[T; 16]| std::array::from_fn(|lane| totals[lane].plus(line[lane]));
        let totals = lines.iter().fold([T::default(); 16], add);
        totals.iter().chain(rest).fold(T::default(), |total, &value| total.plus(value))
    }

    /// The number of `cells` that lie in `first..first + span`.
    pub(crate) fn count_within(cells: &[u32], first: u32, span: u32) -> u32 {
        cells.iter().map(|cell| u32::from(cell.wrapping_sub(first) < span)).sum()
    }

    /// As [`sum`], of the values beside those cells.
    pub(crate) fn sum_within<T: Summand>(cells: &[u32], first: u32, span: u32, values: &[T]) -> T {
        let kept = |cell: u32, value: T| if cell.wrapping_sub(first) < span { value } else { T::default() };
        let ((cells, last_cells), (lines, rest)) = (cells.as_chunks::<32>(), values.as_chunks::<32>());
        let mut totals = [T::default(); 32];
        for (cells, line) in cells.iter().zip(lines) {
            super::read_ahead(line);
            for ((total, &cell), &value) in totals.iter_mut().zip(cells).zip(line) {
                *total = total.plus(kept(cell, value));
            }
        }
        let rest = last_cells.iter().zip(rest).map(|(&cell, &value)| kept(cell, value));
        totals.into_iter().chain(rest).fold(T::default(), T::plus)
    }

    pub(crate) fn reduce<T: Copy, A, F: Fn(A, T) -> A>(values: &[T], start: A, op: F) -> A {
        values.iter().fold(start, |total, &value| op(total, value))
    }

    /// The number of stretches of equal values.
    pub(crate) fn count_runs<T: Copy + PartialEq>(values: &[T]) -> usize {
        1 + values.iter().zip(values.iter().skip(1)).map(|(a, b)| u32::from(a != b)).sum::<u32>() as usize
    }

    /// Folds each value into the total at its slot. `totals` is a power of two long, which lets a
    /// mask stand in for the bounds check.
    pub(crate) fn scatter<T: Copy, F: Fn(i64, T) -> i64>(
        totals: &mut [i64],
        slots: &[u32],
        values: &[T],
        op: F,
    ) {
        let Some(last) = totals.len().checked_sub(1) else { return };
        let totals = &mut totals[..=last];
        for (&slot, &value) in slots.iter().zip(values) {
            let total = &mut totals[slot as usize & last];
            *total = op(*total, value);
        }
    }
}
