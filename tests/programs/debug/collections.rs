// Enums, slices and collections, for printing and for `break`.
#![allow(unused)]
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::rc::Rc;

enum Op { Halt, Push(i64), Jump { target: u32 } }
#[repr(i8)]
enum Signed { Low(u8) = -3, High = 4 }
#[derive(Clone, Copy)]
enum Colour { Red, Green }
enum List { Nil, Cons(i32, Box<List>) }
struct Point { x: i32, y: i32 }
struct Vm { stack: Vec<i64> }
static mut STEPS: u32 = 9;

impl Vm {
    fn push<T: Into<i64>>(&mut self, value: T) {
        self.stack.push(value.into()); // pushing
    }
}

trait Total { fn total(&self) -> i64 { 0 } }
impl Total for Point { fn total(&self) -> i64 { (self.x + self.y).into() } }
impl Total for Op {}
impl Total for u128 {}

impl Drop for Vm {
    fn drop(&mut self) {
        unsafe { STEPS += 1 };
    }
}

fn main() {
    let (halt, push, jump, low) = (Op::Halt, Op::Push(-7), Op::Jump { target: 96 }, Signed::Low(8));
    let (some, none, colour) = (std::num::NonZeroU32::new(12), None::<&u8>, Colour::Green);
    let nested: Option<Result<String, char>> = Some(Err('é'));
    let list = List::Cons(1, Box::new(List::Cons(2, Box::new(List::Nil))));
    let (point, tuple, unit) = (Point { x: 1, y: -2 }, (1u8, 2.5f64, "three"), ());
    let (text, numbers) = (String::from("héllo"), vec![30, 50, 80]);
    let (slice, borrowed) = (&numbers[1..], &text);
    let mut queue = VecDeque::from([2, 3]);
    queue.push_front(1);
    let (table, set) = (HashMap::from([("one".to_owned(), 1)]), HashSet::from([5u8]));
    let squares: BTreeMap<u32, u64> = (0..150).map(|n| (n, u64::from(n * n))).collect();
    let many: HashMap<u32, u32> = (0..100).map(|n| (n, n + 1)).collect();
    let (shared, name) = (Rc::new(Point { x: 3, y: 4 }), Rc::<str>::from("name"));
    let (boxed, seen): (Box<dyn Total>, &dyn Total) = (Box::new(Point { x: 5, y: 6 }), &push);
    let counted: Rc<dyn Total> = Rc::new(77u128);
    let mut vm = Vm { stack: Vec::new() };
    vm.push(1u8); // built
    vm.push(2i32);
}
