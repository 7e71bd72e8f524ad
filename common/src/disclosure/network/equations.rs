//! The normal equations of real profiles, with the expected cover taken out.

use nalgebra::{DMatrix, DMatrixView};

use super::cover::Cover;
use super::sums::{Products, Sums};

/// `gram` · P = `cross`, up to noise.
pub(crate) struct Equations {
    /// Senders × senders.
    pub(crate) gram: DMatrix<f64>,
    /// Senders × receivers.
    pub(crate) cross: DMatrix<f64>,
    /// The real messages of each sender that are expected to have left.
    pub(crate) sent: Vec<f64>,
    /// Those that each receiver is estimated to have had. Noise can make it negative.
    pub(crate) received: Vec<f64>,
    /// The same with cover.
    pub(crate) outputs: Vec<f64>,
}

impl Equations {
    /// Those of ordinary least squares.
    pub(crate) fn plain(sums: &Sums, cover: &Cover) -> Self {
        Self::new(sums, &sums.plain, cover)
    }

    /// Those in which loops cancel, if there are any.
    pub(crate) fn smoothed(sums: &Sums, cover: &Cover) -> Self {
        Self::new(sums, sums.smoothed.as_ref().unwrap_or(&sums.plain), cover)
    }

    fn new<'a>(sums: &'a Sums, products: &'a Products, cover: &Cover) -> Self {
        let (senders, receivers) = (cover.shares.len(), cover.namesakes.len());
        let real = |sender: usize| cover.shares[sender].real;
        let view =
            |matrix: &'a [f64]| DMatrixView::from_slice(matrix, senders + 1, matrix.len() / (senders + 1));
        let outputs: Vec<f64> = view(&sums.plain.receipts).row(senders).iter().copied().collect();
        let all = outputs.iter().sum::<f64>().max(1.0);
        let of_real_messages = |products: &'a Products| {
            let mut receipts = DMatrix::from_column_slice(senders + 1, receivers, &products.receipts);
            // An output whose input was not seen is taken to go where outputs go.
            let unseen = receipts.column_sum() - view(products.packets()).column_sum();
            receipts
                .column_iter_mut()
                .zip(&outputs)
                .for_each(|(mut column, count)| column -= &unseen * (count / all));
            products.add_expected(receipts.as_mut_slice(), -1.0, cover, None);
            receipts
        };
        let (inputs, receipts) = (view(&products.inputs), of_real_messages(products));
        let plain =
            if std::ptr::eq(products, &sums.plain) { &receipts } else { &of_real_messages(&sums.plain) };
        Self {
            gram: DMatrix::from_fn(senders, senders, |a, b| {
                real(a) * real(b) * (inputs[(a, b)] + inputs[(b, a)]) / 2.0
            }),
            cross: DMatrix::from_fn(senders, receivers, |sender, receiver| {
                real(sender) * receipts[(sender, receiver)]
            }),
            sent: (0..senders)
                .map(|sender| real(sender) * view(&sums.plain.inputs)[(senders, sender)])
                .collect(),
            received: plain.row(senders).iter().copied().collect(),
            outputs,
        }
    }

    /// Each receiver's share of all real messages.
    pub(crate) fn background(&self) -> Vec<f64> {
        let total: f64 = self.received.iter().map(|count| count.max(0.0)).sum();
        let share =
            |count: &f64| if total > 0.0 { count.max(0.0) / total } else { 1.0 / self.received.len() as f64 };
        self.received.iter().map(share).collect()
    }
}
