package com.example.shop.web;

import com.example.shop.catalog.Catalog;
import com.example.shop.catalog.Product;
import com.example.shop.login.User;
import com.example.shop.ranking.Articles;
import com.example.shop.ranking.Leaderboard;
import com.example.shop.sale.FlashSale;
import java.time.Instant;
import java.util.List;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestAttribute;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
class ShopController {
    private final Catalog catalog;
    private final FlashSale sale;
    private final Leaderboard leaderboard;
    private final Articles articles;

    ShopController(Catalog catalog, FlashSale sale, Leaderboard leaderboard, Articles articles) {
        this.catalog = catalog;
        this.sale = sale;
        this.leaderboard = leaderboard;
        this.articles = articles;
    }

    @GetMapping("/products")
    List<Product> frontPage() {
        return catalog.frontPage();
    }

    @GetMapping("/products/{id}")
    ResponseEntity<Product> product(@PathVariable long id) {
        return ResponseEntity.of(catalog.find(id));
    }

    @PutMapping("/products")
    void save(@RequestBody Product product) {
        catalog.save(product);
    }

    @PostMapping("/vouchers/{id}/stock")
    void addStock(@PathVariable long id, @RequestParam int count) {
        sale.addStock(id, count);
    }

    @PostMapping("/vouchers/{id}/orders")
    FlashSale.Receipt buy(@PathVariable long id, @RequestAttribute User user) {
        return sale.buy(id, user.phone());
    }

    @PostMapping("/boards/{board}")
    void award(@PathVariable String board, @RequestParam long points, @RequestAttribute User user) {
        leaderboard.award(board, user.phone(), points, Instant.now());
    }

    /** Anybody may look, so only the end of each phone number is shown. */
    @GetMapping("/boards/{board}")
    List<Leaderboard.Standing> leaders(@PathVariable String board) {
        return leaderboard.top(board, 10).stream()
                .map(row -> new Leaderboard.Standing(row.player().replaceAll(".(?=.{4})", "*"), row.score()))
                .toList();
    }

    @PostMapping("/topics/{topic}/{title}")
    void post(@PathVariable String topic, @PathVariable String title) {
        articles.post(topic, title, Instant.now());
    }

    @PostMapping("/votes/{title}")
    boolean vote(@PathVariable String title, @RequestAttribute User user) {
        return articles.vote(title, user.phone());
    }

    @GetMapping("/topics/{topic}")
    List<String> topArticles(@PathVariable String topic) {
        return articles.top(topic, 10);
    }
}
