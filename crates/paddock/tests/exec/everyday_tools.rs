//! Compilers, debuggers and browsers, which must work unasked.

use paddock_testkit::world;

use crate::works;

#[test]
fn a_program_is_built_run_debugged_and_traced() {
    let world = world!();
    world
        .write("ws/a.c", "#include <stdio.h>\nint answer = 42;\nint main(void) { puts(\"ran\"); }");
    let out = works(
        &world,
        "",
        "gcc -g a.c; ./a.out; gdb -q -batch -ex 'break main' -ex run -ex 'print answer' a.out; strace -f -e trace=write sh -c ./a.out 2>&1",
    );
    assert!(
        out.starts_with("ran\n") && out.contains("$1 = 42") && out.contains(r#"write(1, "ran\n""#),
        "{out}"
    );
}

#[test]
fn a_program_that_was_replaced_can_still_run_itself() {
    assert_eq!(
        works(
            &world!(),
            "",
            "cp /bin/bash old; ./old -c 'rm old; exec /proc/self/exe -c \"echo again\"'"
        ),
        "again\n"
    );
}

#[test]
fn cargo_go_and_python_use_their_caches() {
    let world = world!();
    world.write(
        "ws/go/main.go",
        r#"package main
import ("fmt"; "os"; "sync")
func main() {
    var all sync.WaitGroup
    for worker := 0; worker < 16; worker++ {
        all.Add(1)
        go func(worker int) {
            defer all.Done()
            for n := 0; n < 100; n++ {
                name := fmt.Sprint("d", worker, "-", n)
                for spin := 0; spin < 200000; spin++ {}
                if err := os.Mkdir(name, 0o700); err != nil { panic(err) }
                if err := os.Remove(name); err != nil { panic(err) }
            }
        }(worker)
    }
    all.Wait()
    fmt.Println("go")
}"#,
    );
    let script = "cargo init -q --name hello rust; cargo run -q --manifest-path rust/Cargo.toml; cd go; go run main.go; /usr/bin/python3 -m venv ../venv; ../venv/bin/pip list -q";
    let ran = world.run(&format!(
        "mkdir ~/.cargo; PATH=/mnt/rust/bin:$PATH paddock exec -- bash -ec {}",
        paddock_testkit::quote(script)
    ));
    assert_eq!((world.objections(), ran.ok()), (vec![], "Hello, world!\ngo\n".into()));
}

#[test]
fn many_short_processes_neither_hang_nor_repeat_a_call() {
    let world = world!();
    world.write(
        "ws/Makefile",
        "all: $(addprefix d,$(shell seq 200))\nd%:\n\t@mkdir $@ && echo a > $@/a && rm $@/a\n",
    );
    let out = works(
        &world,
        "",
        "dash -ec 'for n in $(seq 1000); do echo $n | cat >> lines; done'; make -j8; wc -l < lines; ls -d d* | wc -l",
    );
    assert_eq!(out, "1000\n200\n");
}

#[test]
fn chromium_renders_a_page_and_why_names_its_switch() {
    let world = world!();
    world.write("ws/page.html", "<script>document.write(6 * 7)</script>");
    let chromium = "timeout 100 chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --user-data-dir=$(mktemp -d) --dump-dom page.html";
    let ran = world.exec("", &format!("{chromium} --no-sandbox"));
    // It calls home whatever it is told, and those hosts are rightly asked about.
    let objections: Vec<_> = world
        .objections()
        .into_iter()
        .filter(|line| !line.contains("connect to") || line.contains("unix:"))
        .collect();
    assert!(ran.out.contains(">42<") && objections.is_empty(), "{ran:#?} {objections:#?}");
    assert!(!ran.err.contains("--database is required"), "fatal where Yama is on: {}", ran.err);
    world.refused_by("namespace", || world.exec("", chromium));
    assert!(world.ok("paddock why").contains("--no-sandbox"));
}

#[test]
fn a_program_with_address_sanitizer_runs_and_finds_its_leak() {
    let world = world!();
    world.write(
        "ws/a.c",
        "#include <stdlib.h>\nint main(int n, char **v) { while (--n) malloc(99); }",
    );
    world.ok("gcc -w -fsanitize=address a.c");
    world.exec("", "./a.out").ok();
    assert!(world.exec("", "./a.out 1 2 3").err.contains("detected memory leaks"));
}

#[test]
fn kill_is_not_interrupted_by_a_child_that_ends() {
    let world = world!();
    let script = "n=0; while [ $n -lt 300 ]; do true & true & kill -0 $$; wait; n=$((n + 1)); done";
    world.write("ws/kill.sh", script);
    let ran = world.exec("", "dash -e kill.sh");
    // An older Landlock cannot keep signals in, so they are trapped.
    assert!(ran.status == 0 || world.ok("paddock doctor").contains("broker"), "{ran:?}");
}

#[test]
fn a_thread_names_another() {
    let script = crate::python(
        "other = threading.Thread(target=time.sleep, args=[9], daemon=True); other.start()
name = f'/proc/self/task/{other.native_id}/comm'
os.write(os.open(name, os.O_RDWR), b'worker'); print(open(name).read(), end='')",
    );
    assert_eq!(works(&world!(), "", &script), "worker\n");
}
